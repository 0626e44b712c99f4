//! Carrying an edit over to a text that has changed since, as `git revert` does.

/// Larger files are seldom text that people edit, and merging them takes long.
pub const LARGEST_TEXT: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    NoText,
    /// Both changed the same lines, or neighbouring ones.
    Clash,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    /// Any in which a newline is the byte 10.
    Bytes,
    Utf16 {
        is_big_endian: bool,
    },
}

/// Makes in `present` the edit that leads from `from` to `to`. It keeps the encoding and the line
/// ends of `present`, and never writes conflict markers.
pub fn carry_over(from: &[u8], to: &[u8], present: &[u8]) -> Result<Vec<u8>, Failure> {
    let (encoding, present) = decode(present)?;
    let mut from = decode(from)?.1;
    let mut to = decode(to)?.1;
    // An editor has converted the whole file since, which is no edit of each line.
    if let Some(has_crlf) = line_ends(&present)
        && line_ends(&from) == Some(!has_crlf)
    {
        from = with_line_ends(&from, has_crlf);
        to = with_line_ends(&to, has_crlf);
    }
    let merged = diffy::merge_bytes(&from, &present, &to).map_err(|_| Failure::Clash)?;
    match encoding {
        Encoding::Bytes => Ok(merged),
        Encoding::Utf16 { is_big_endian } => {
            let text = String::from_utf8(merged).map_err(|_| Failure::Clash)?;
            let bytes = if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
            Ok("\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(bytes).collect())
        }
    }
}

fn decode(bytes: &[u8]) -> Result<(Encoding, Vec<u8>), Failure> {
    match encoding_rs::Encoding::for_bom(bytes).filter(|(it, _)| *it != encoding_rs::UTF_8) {
        Some((encoding, mark)) => {
            let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
            let is_big_endian = encoding == encoding_rs::UTF_16BE;
            Ok((
                Encoding::Utf16 { is_big_endian },
                text.ok_or(Failure::NoText)?.as_bytes().to_vec(),
            ))
        }
        None if bytes.contains(&0) => Err(Failure::NoText),
        None => Ok((Encoding::Bytes, bytes.to_vec())),
    }
}

/// Whether all lines end in CRLF. `None` if they differ, or there is none.
fn line_ends(text: &[u8]) -> Option<bool> {
    let mut ends = memchr::memchr_iter(b'\n', text).map(|at| text[..at].ends_with(b"\r"));
    let first = ends.next()?;
    ends.all(|other| other == first).then_some(first)
}

fn with_line_ends(text: &[u8], has_crlf: bool) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")) {
            Some(bare) => converted.extend([bare, if has_crlf { b"\r\n" } else { b"\n" }].concat()),
            None => converted.extend(line),
        }
    }
    converted
}

#[cfg(test)]
mod tests {
    use super::{Failure, carry_over};

    #[test]
    fn an_edit_elsewhere_stays_and_one_of_the_same_line_clashes() {
        let revert = |present: &[u8]| carry_over(b"A\nb\nc\nd\n", b"a\nb\nc\nd\n", present);
        assert_eq!(revert(b"A\nb\nc\n\xe9"), Ok(b"a\nb\nc\n\xe9".to_vec()));
        assert_eq!(revert(b"A\r\nb\r\nc\r\nD\r\n"), Ok(b"a\r\nb\r\nc\r\nD\r\n".to_vec()));
        assert_eq!(revert(b"mine\nb\nc\nd\n"), Err(Failure::Clash));
        assert_eq!(revert(b"A\nb\nc\n\0"), Err(Failure::NoText));
    }

    #[test]
    fn utf_16_stays_utf_16() {
        let wide = |text: &str| -> Vec<u8> {
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
        };
        let merged =
            carry_over(&wide("A\nb\nc\nd\n"), &wide("a\nb\nc\nd\n"), &wide("A\nb\nc\n\u{a0a}\n"));
        assert_eq!(merged, Ok(wide("a\nb\nc\n\u{a0a}\n")));
    }
}
