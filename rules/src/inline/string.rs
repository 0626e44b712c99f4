//! String literals, with their escapes and interpolations.

use super::Language::{Awk, JavaScript, Perl, Php, Python, Ruby};
use super::token::{Lexer, Segment, Token, is_name_byte};
use crate::shell::unescape;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Raw,
    /// Only a quote and a backslash can be escaped.
    Plain,
    Escapes,
    Interpolates,
}

fn closer(open: u8) -> u8 {
    b"(){}[]<>".chunks(2).find(|pair| pair[0] == open).map_or(open, |pair| pair[1])
}

/// The length of what stands between the delimiter that `text` starts with and its partner.
fn delimited_length(text: &[u8]) -> usize {
    let Some((&open, inside)) = text.split_first() else { return 0 };
    let close = closer(open);
    let mut length = 0;
    let mut depth = 0usize;
    while let Some(&byte) = inside.get(length) {
        if byte == close && depth == 0 {
            break;
        }
        depth = depth + usize::from(byte == open) - usize::from(byte == close);
        length += if byte == b'\\' { 2 } else { 1 };
    }
    length.min(inside.len())
}

impl<'a> Lexer<'a> {
    fn delimited(&mut self) -> &'a [u8] {
        let inside = self.rest().get(1..=delimited_length(self.rest())).unwrap_or_default();
        self.at += inside.len() + 2;
        inside
    }

    pub(super) fn string(&mut self) -> Token<'a> {
        let quote = self.rest()[0];
        let inside = self.delimited();
        match (quote, self.language) {
            (b'`', Perl | Ruby | Php) => Token::Command(self.segments(inside, Style::Interpolates)),
            (b'`', JavaScript) | (b'"', Perl | Ruby | Php) => {
                Token::String(self.segments(inside, Style::Interpolates))
            }
            (b'\'', Perl | Ruby | Php) => Token::String(self.segments(inside, Style::Plain)),
            _ => Token::String(self.segments(inside, Style::Escapes)),
        }
    }

    pub(super) fn python_string(&mut self, prefix: &str) -> Token<'a> {
        let rest = self.rest();
        let triple = [rest[0]; 3];
        let inside = if let Some(body) = rest.strip_prefix(&triple) {
            let mut length = 0;
            while length < body.len() && !body[length..].starts_with(&triple) {
                length += if body[length] == b'\\' { 2 } else { 1 };
            }
            self.at += length + 6;
            &body[..length.min(body.len())]
        } else {
            self.delimited()
        };
        let style = match prefix {
            _ if prefix.contains(['f', 'F']) => Style::Interpolates,
            _ if prefix.contains(['r', 'R']) => Style::Raw,
            _ => Style::Escapes,
        };
        Token::String(self.segments(inside, style))
    }

    /// Perl's `q{…}` and Ruby's `%q{…}` with their kin, after the operator.
    pub(super) fn quote_operator(&mut self, operator: &str) -> Token<'a> {
        match operator {
            "m" | "qr" | "%r" => return self.regex(1),
            "s" | "tr" | "y" => return self.regex(2),
            _ => {}
        }
        let inside = self.delimited();
        match operator {
            "qw" | "%w" | "%W" => Token::Words(inside),
            "qx" | "%x" => Token::Command(self.segments(inside, Style::Interpolates)),
            "q" | "%q" => Token::String(self.segments(inside, Style::Plain)),
            _ => Token::String(self.segments(inside, Style::Interpolates)),
        }
    }

    pub(super) fn regex(&mut self, parts: usize) -> Token<'a> {
        let open = self.rest()[0];
        self.delimited();
        if parts == 2 {
            // In `s/a/b/` the middle slash also opens the second part.
            self.at -= usize::from(closer(open) == open);
            self.delimited();
        }
        self.at += self.rest().iter().take_while(|byte| byte.is_ascii_lowercase()).count();
        Token::Regex
    }

    /// The label of `<<~"END"` or `<<<END`, its quote, and the length of the whole.
    pub(super) fn document_label(&self) -> Option<(&'a [u8], Option<u8>, usize)> {
        let rest = self.rest();
        let marks = 2 + usize::from(matches!(rest.get(2), Some(b'<' | b'~' | b'-')));
        let quote = rest.get(marks).copied().filter(|byte| matches!(byte, b'\'' | b'"'));
        let label = &rest[marks + usize::from(quote.is_some())..];
        let label = &label[..label.iter().take_while(|&&byte| is_name_byte(byte)).count()];
        let length = marks + label.len() + 2 * usize::from(quote.is_some());
        label.first().is_some_and(u8::is_ascii_uppercase).then_some((label, quote, length))
    }

    pub(super) fn here_document(&mut self) -> Option<Token<'a>> {
        let (label, quote, length) = self.document_label()?;
        self.at += length;
        let next_line =
            || memchr::memchr(b'\n', self.rest()).map_or(self.code.len(), |at| self.at + at + 1);
        let start = self.after_documents.unwrap_or_else(next_line).min(self.code.len());
        let lines = self.code[start..].split_inclusive(|&byte| byte == b'\n');
        let is_end = |line: &[u8]| {
            line.trim_ascii_start()
                .strip_prefix(label)
                .is_some_and(|after| !after.first().is_some_and(|&byte| is_name_byte(byte)))
        };
        let end = start + lines.take_while(|line| !is_end(line)).map(<[u8]>::len).sum::<usize>();
        self.after_documents = Some(end);
        let style = if quote == Some(b'\'') { Style::Raw } else { Style::Interpolates };
        Some(Token::String(self.segments(&self.code[start..end], style)))
    }

    fn segments(&self, inside: &'a [u8], style: Style) -> Vec<Segment<'a>> {
        let text = |bytes: &[u8]| Segment::Text(decode(bytes, style));
        let mut segments = Vec::new();
        let mut start = 0;
        let mut at = 0;
        while style == Style::Interpolates && at < inside.len() {
            if let Some((code, length)) = self.interpolation(&inside[at..]) {
                segments.extend([text(&inside[start..at]), Segment::Code(code)]);
                at = inside.len().min(at + length);
                start = at;
            } else {
                at += if inside[at] == b'\\' || inside[at..].starts_with(b"{{") { 2 } else { 1 };
            }
        }
        segments.push(text(&inside[start..]));
        segments
    }

    /// The code of the interpolation that `text` starts with, and the length of the whole.
    fn interpolation(&self, text: &'a [u8]) -> Option<(&'a [u8], usize)> {
        let braced = |open: usize| {
            let length = delimited_length(&text[open..]);
            (&text[open + 1..open + 1 + length], open + length + 2)
        };
        match (text, self.language) {
            ([b'{', b'{', ..], _) | (_, Awk) => None,
            ([b'{', ..], Python) | ([b'{', b'$', ..], Php) => Some(braced(0)),
            ([b'$', b'{', ..], JavaScript | Perl | Php) | ([b'#', b'{', ..], Ruby) => {
                Some(braced(1))
            }
            ([b'$', b'$', ..], Perl) => Some((&text[..2], 2)),
            ([b'$', first, name @ ..], Perl | Php) if is_name_byte(*first) => {
                let end = 2 + name.iter().take_while(|&&byte| is_name_byte(byte)).count();
                let end = if matches!(text.get(end), Some(b'{' | b'[')) {
                    braced(end).1.min(text.len())
                } else {
                    end
                };
                Some((&text[..end], end))
            }
            _ => None,
        }
    }
}

fn decode(text: &[u8], style: Style) -> Vec<u8> {
    let loses_backslash: &[u8] = match style {
        Style::Raw => return text.to_vec(),
        Style::Plain => b"'\\",
        Style::Escapes | Style::Interpolates => b"$@`/",
    };
    let mut kept = Vec::with_capacity(text.len());
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        let escaped = if byte == b'\\' { bytes.next() } else { None };
        if !escaped.is_some_and(|escaped| loses_backslash.contains(&escaped)) {
            kept.push(byte);
        }
        kept.extend(escaped);
    }
    if style == Style::Plain { kept } else { unescape(&kept) }
}
