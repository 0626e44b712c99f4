//! Where a secret ends.

#[derive(Clone, Copy, Debug)]
pub enum Extent {
    /// Up to a blank, or anything that means something to a shell.
    Word,
    /// The letters, digits, `_` and `-` of a key with a known prefix.
    Key,
    /// The same with dots, for a JSON web token.
    DottedKey,
    /// Up to this closing quote; if `nested` in the other kind of quote, up to either kind.
    Quoted { quote: u8, nested: bool },
    /// This many bytes.
    Exactly(usize),
}

impl Extent {
    /// Whether the first byte of `rest` still belongs to the secret.
    pub fn takes(&mut self, before: &[u8], rest: &[u8]) -> bool {
        let byte = rest[0];
        match self {
            Self::Word => continues_word(rest),
            Self::Key => is_key_byte(byte),
            Self::DottedKey => is_key_byte(byte) || byte == b'.',
            Self::Quoted { quote, nested } => {
                let escapes = || before.iter().rev().take(8).take_while(|b| **b == b'\\').count();
                let closes = match byte {
                    b'"' | b'\'' if *nested => true,
                    b'"' => *quote == byte && escapes() % 2 == 0,
                    _ => *quote == byte,
                };
                !closes && is_text(byte) && !substitutes(rest) && !rest.starts_with(b"/..")
            }
            Self::Exactly(left) => left.checked_sub(1).map(|fewer| *left = fewer).is_some(),
        }
    }
}

pub fn is_key_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

pub fn continues_word(rest: &[u8]) -> bool {
    is_text(rest[0])
        && !b" ;&|<>(){}\"'\\".contains(&rest[0])
        && !substitutes(rest)
        // `rm -r key=x/../..` must show where it leads.
        && !rest.starts_with(b"/..")
}

/// Whether what starts here can run a command.
pub fn substitutes(rest: &[u8]) -> bool {
    matches!(rest, [b'`', ..] | [b'$', b'(' | b'{' | b'[', ..])
}

/// Neither a control character nor a byte that UTF-8 never uses.
fn is_text(byte: u8) -> bool {
    matches!(byte, 0x20..=0x7e | 0x80..=0xbf | 0xc2..=0xf4)
}
