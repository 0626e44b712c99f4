//! Splits a client's input into tokens. Comments are dropped, and what is left open runs to the end.

use memchr::memmem;

use super::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A keyword, a bare name or a number.
    Word(&'a [u8]),
    /// The inside of a quoted name.
    Name(&'a [u8]),
    /// The inside of a string.
    Text(&'a [u8]),
    /// The inside of `$$…$$`.
    Block(&'a [u8]),
    /// A command for the client itself, such as `\c app`, `.tables` or `GO`. It ends a statement.
    ClientCommand(&'a [u8]),
    Sign(u8),
}

impl Token<'_> {
    /// Whether this is one of the blank-separated keywords, in any case.
    pub fn is(&self, keywords: &str) -> bool {
        matches!(self, Self::Word(word) if keywords.split(' ').any(|keyword| word.eq_ignore_ascii_case(keyword.as_bytes())))
    }

    pub fn ends_statement(&self) -> bool {
        matches!(self, Self::Sign(b';') | Self::ClientCommand(_))
    }
}

/// A string's value, with doubled quotes made single.
pub(super) fn unquote(text: &[u8]) -> Vec<u8> {
    let mut value = text.to_vec();
    let mut after_quote = false;
    value.retain(|&byte| {
        let doubled = after_quote && byte == b'\'';
        after_quote = byte == b'\'' && !doubled;
        !doubled
    });
    value
}

pub(super) fn tokenize(text: &[u8], dialect: Dialect) -> Vec<Token<'_>> {
    let mut lexer =
        Lexer { rest: text, dialect, tokens: Vec::new(), statement_start: 0, at_line_start: true };
    while !lexer.rest.is_empty() {
        lexer.step();
    }
    lexer.tokens
}

struct Lexer<'a> {
    rest: &'a [u8],
    dialect: Dialect,
    tokens: Vec<Token<'a>>,
    /// The index of the first token of the statement in hand.
    statement_start: usize,
    at_line_start: bool,
}

fn starts_with_source(text: &[u8]) -> bool {
    text.get(.."source ".len()).is_some_and(|start| start.eq_ignore_ascii_case(b"source "))
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

impl<'a> Lexer<'a> {
    fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(length.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn skip(&mut self, length: usize) {
        self.take(length);
    }

    fn line_length(&self) -> usize {
        memchr::memchr(b'\n', self.rest).unwrap_or(self.rest.len())
    }

    fn take_line(&mut self) -> &'a [u8] {
        self.take(self.line_length())
    }

    fn step(&mut self) {
        use Dialect::{Generic, Mongo, MySql, Postgres, SqlServer, Sqlite};
        let at_statement_start = self.tokens.last().is_none_or(Token::ends_statement);
        let token = match (self.rest, self.dialect) {
            ([byte, ..], _) if byte.is_ascii_whitespace() => {
                self.at_line_start |= self.take(1) == b"\n";
                return;
            }
            ([b'-', b'-', b'!'..=b'~', ..], MySql) | ([b'-', b'-', ..], Mongo) => {
                Token::Sign(self.take(1)[0])
            }
            ([b'-', b'-', ..], _) | ([b'#', ..], MySql) | ([b'/', b'/', ..], Mongo) => {
                return self.skip(self.line_length());
            }
            // MySQL runs what stands in `/*!50001 … */`.
            ([b'/', b'*', b'!', version @ ..], MySql) => {
                return self
                    .skip(3 + version.iter().take_while(|byte| byte.is_ascii_digit()).count());
            }
            ([b'*', b'/', ..], MySql) => return self.skip(2),
            ([b'/', b'*', ..], _) => return self.skip_comment(),
            ([b'\'', ..], dialect) => {
                Token::Text(self.quoted(b'\'', matches!(dialect, MySql | Mongo)))
            }
            ([b'e' | b'E', b'\'', ..], Postgres) => {
                self.take(1);
                Token::Text(self.quoted(b'\'', true))
            }
            ([b'"', ..], MySql | Mongo) => Token::Text(self.quoted(b'"', true)),
            (&[quote @ (b'"' | b'`'), ..], _) => Token::Name(self.quoted(quote, false)),
            ([b'[', ..], SqlServer | Sqlite) => Token::Name(self.quoted(b']', false)),
            ([b'$', ..], Postgres | Generic) if self.dollar_tag().is_some() => {
                Token::Block(self.dollar_quoted())
            }
            // `echo` may turn these into blanks on the way to the client.
            ([b'\\', b'n' | b't', b'A'..=b'Z' | b' ', ..], _) => return self.skip(2),
            ([b'\\', b'g' | b'G', after @ ..], _)
                if !after.first().is_some_and(u8::is_ascii_alphabetic) =>
            {
                Token::ClientCommand(self.take(2))
            }
            ([b'\\', ..], dialect) if dialect != Mongo => {
                Token::ClientCommand(self.backslash_command())
            }
            ([b'.', ..], Sqlite | Generic) | ([b':' | b'!', ..], SqlServer)
                if at_statement_start =>
            {
                Token::ClientCommand(self.take_line())
            }
            (rest, MySql) if at_statement_start && rest.starts_with(b"system ") => {
                Token::ClientCommand(self.take_line())
            }
            (rest, MySql | Generic) if at_statement_start && starts_with_source(rest) => {
                let length = rest.iter().take_while(|byte| !b";\n".contains(byte)).count();
                Token::ClientCommand(self.take(length))
            }
            (&[byte, ..], _) if is_word_byte(byte) => self.word(),
            _ => Token::Sign(self.take(1)[0]),
        };
        self.at_line_start = false;
        self.tokens.push(token);
        if self.dialect == Postgres && token.ends_statement() {
            self.skip_copied_rows();
        }
    }

    /// The rows after `COPY … FROM stdin` are data, up to a line that holds only `\.`.
    fn skip_copied_rows(&mut self) {
        let statement = &self.tokens[self.statement_start..];
        self.statement_start = self.tokens.len();
        let takes_rows = match statement {
            [Token::ClientCommand(line)] => {
                let line = line.to_ascii_lowercase();
                line.starts_with(b"\\copy") && memmem::find(&line, b"from stdin").is_some()
            }
            _ => {
                statement[0].is("copy")
                    && statement.windows(2).any(|pair| pair[0].is("from") && pair[1].is("stdin"))
            }
        };
        // In the text of `-c`, further statements may follow on the same line.
        if takes_rows && self.rest[..self.line_length()].trim_ascii().is_empty() {
            self.skip(memmem::find(self.rest, b"\n\\.").unwrap_or(self.rest.len()));
        }
    }

    fn word(&mut self) -> Token<'a> {
        let word = self.take(self.rest.iter().take_while(|&&byte| is_word_byte(byte)).count());
        let ends_batch = self.dialect == Dialect::SqlServer
            && self.at_line_start
            && word.eq_ignore_ascii_case(b"go");
        if ends_batch { Token::ClientCommand(word) } else { Token::Word(word) }
    }

    /// Runs to the end of the line. SQL may follow on it after `\\` or `;`, unless it is a shell escape.
    fn backslash_command(&mut self) -> &'a [u8] {
        if self.rest.starts_with(b"\\!") {
            return self.take_line();
        }
        if self.rest.starts_with(b"\\\\") {
            return self.take(2);
        }
        self.take(
            1 + self.rest[1..]
                .iter()
                .take_while(|byte| !matches!(byte, b'\n' | b'\\' | b';'))
                .count(),
        )
    }

    fn skip_comment(&mut self) {
        let nests = matches!(self.dialect, Dialect::Postgres | Dialect::SqlServer);
        let mut depth = 1;
        self.take(2);
        while depth > 0 && !self.rest.is_empty() {
            let change = match self.rest {
                [b'*', b'/', ..] => -1,
                [b'/', b'*', ..] if nests => 1,
                _ => 0,
            };
            depth += change;
            self.take(if change == 0 { 1 } else { 2 });
        }
    }

    fn quoted(&mut self, close: u8, backslash_escapes: bool) -> &'a [u8] {
        self.take(1);
        let mut length = 0;
        while let Some(&byte) = self.rest.get(length) {
            let doubled = byte == close && self.rest.get(length + 1) == Some(&close);
            if byte == close && !doubled {
                break;
            }
            length += if doubled || (byte == b'\\' && backslash_escapes) { 2 } else { 1 };
        }
        let inside = self.take(length);
        self.take(1);
        inside
    }

    /// The `$$` or `$tag$` that starts here.
    fn dollar_tag(&self) -> Option<&'a [u8]> {
        let name =
            self.rest[1..].iter().take_while(|&&byte| is_word_byte(byte) && byte != b'$').count();
        self.rest.get(..name + 2).filter(|tag| tag.ends_with(b"$") && !tag[1].is_ascii_digit())
    }

    fn dollar_quoted(&mut self) -> &'a [u8] {
        let tag = self.take(self.dollar_tag().map_or(1, <[u8]>::len));
        let inside = self.take(memmem::find(self.rest, tag).unwrap_or(self.rest.len()));
        self.take(tag.len());
        inside
    }
}
