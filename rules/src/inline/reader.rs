//! The state of a scan, its limits, and the reading of statements and brackets.

use std::collections::HashMap;

use super::Language::{self, JavaScript, Lua, Perl, Python, R};
use super::effect::Effect;
use super::function::Function;
use super::token::{Token, tokenize};
use super::value::{Arguments, Value};

/// How deep brackets, interpolations and evaluated strings may nest.
const MAX_DEPTH: usize = 48;
const MAX_EFFECTS: usize = 1000;

/// What is known about the whole program.
pub(super) struct Program {
    pub language: Language,
    pub variables: HashMap<String, Value>,
    pub functions: Vec<Function>,
    /// The modules of `from module import *`.
    pub opened_modules: Vec<String>,
    /// What the function or block being read is called with.
    pub callback_argument: Value,
    pub opens_socket: bool,
    /// It starts a shell that reads commands, or wires its own standard streams to something.
    pub offers_shell: bool,
    pub uses_memory_database: bool,
    effects: Vec<Effect>,
    depth: usize,
    /// Bytes that may still be copied. Without this, `x = x + x` takes exponential time.
    fuel: usize,
    beyond_limits: bool,
}

impl Program {
    pub fn new(language: Language, code: &[u8]) -> Self {
        Self {
            language,
            variables: HashMap::new(),
            functions: Vec::new(),
            opened_modules: Vec::new(),
            callback_argument: Value::Unknown,
            opens_socket: false,
            offers_shell: false,
            uses_memory_database: memchr::memmem::find(code, b":memory:").is_some(),
            effects: Vec::new(),
            depth: 0,
            fuel: (16 << 20) + 32 * code.len(),
            beyond_limits: false,
        }
    }

    /// Reads some code, and gives the value of its first expression.
    pub fn read(&mut self, code: &[u8]) -> Value {
        if !self.spend(code.len()) {
            return Value::Unknown;
        }
        let tokens = tokenize(self.language, code);
        let mut reader = Reader { program: self, tokens: &tokens, at: 0 };
        reader.items(None).positional.into_iter().next().unwrap_or_default()
    }

    pub fn finish(mut self) -> Vec<Effect> {
        for effect in self.uncalled_effects() {
            self.record(effect);
        }
        self.effects
            .extend((self.opens_socket && self.offers_shell).then_some(Effect::ReverseShell));
        self.effects.extend(self.beyond_limits.then_some(Effect::BeyondLimits));
        self.effects
    }

    pub fn emit(&mut self, mut effect: Effect) {
        let size =
            size_of::<Effect>() + effect.texts().iter().map(|text| text.size()).sum::<usize>();
        if self.spend(size)
            && let Some(effect) = self.defer(effect)
        {
            self.record(effect);
        }
    }

    fn record(&mut self, effect: Effect) {
        self.beyond_limits |= self.effects.len() == MAX_EFFECTS;
        if !self.beyond_limits && !effect.says_nothing() && self.effects.last() != Some(&effect) {
            self.effects.push(effect);
        }
    }

    pub fn spend(&mut self, bytes: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(bytes);
        self.beyond_limits |= self.fuel == 0;
        !self.beyond_limits
    }

    /// Pays for a value that was built or copied.
    pub fn paid(&mut self, value: Value) -> Value {
        if self.spend(value.size()) && value.depth() < MAX_DEPTH { value } else { Value::Unknown }
    }
}

pub(super) struct Reader<'a> {
    pub program: &'a mut Program,
    pub tokens: &'a [Token<'a>],
    pub at: usize,
}

impl<'a> Reader<'a> {
    /// The tokens that are left. Past a limit there are none, which ends every loop.
    pub fn rest(&self) -> &'a [Token<'a>] {
        if self.program.beyond_limits {
            &[]
        } else {
            self.tokens.get(self.at..).unwrap_or_default()
        }
    }

    pub fn eat(&mut self, token: &Token) -> bool {
        let seen = self.rest().first() == Some(token);
        self.at += usize::from(seen);
        seen
    }

    /// Every recursion goes through here.
    pub fn nested<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.program.depth == MAX_DEPTH {
            self.program.beyond_limits = true;
            return T::default();
        }
        self.program.depth += 1;
        let value = read(self);
        self.program.depth -= 1;
        value
    }

    /// Arguments, elements or statements, up to and with `close`. Between two commas only the first
    /// expression gives the value, and the others are read for their effects.
    pub fn items(&mut self, close: Option<&str>) -> Arguments {
        self.nested(|reader| {
            let mut items = Arguments::default();
            let mut has_value = false;
            if close.is_some() && reader.program.language == Python {
                reader.bind_comprehension();
            }
            while let Some(token) = reader.rest().first() {
                match token {
                    Token::Sign(")" | "]" | "}") if close.is_some() => break,
                    Token::Sign("," | ";" | "=>") => {
                        (has_value, reader.at) = (false, reader.at + 1)
                    }
                    Token::Newline => reader.at += 1,
                    _ if has_value => _ = reader.statement(),
                    _ => has_value = reader.item(&mut items, close),
                }
            }
            reader.at += 1;
            items
        })
    }

    /// Reads one positional or named item, or skips a token and returns false.
    pub fn item(&mut self, items: &mut Arguments, close: Option<&str>) -> bool {
        self.eat(&Token::Name("my"));
        let name = self.item_name(close);
        let Some(value) = self.statement().or(name.as_ref().map(|_| Value::Unknown)) else {
            return false;
        };
        match name {
            Some(name) => items.named.push((name, value)),
            None => items.positional.push(value),
        }
        true
    }

    fn item_name(&mut self, close: Option<&str>) -> Option<String> {
        let language = self.program.language;
        let [key, Token::Sign(sign), ..] = self.rest() else { return None };
        let is_separator = match *sign {
            ":" => close.is_some() && language != Lua,
            "=" => matches!(language, Python | R) && close == Some(")"),
            "=>" => language != JavaScript && (language != Perl || close != Some(")")),
            _ => false,
        };
        let name = match key {
            Token::Name(name) if is_separator => (*name).to_owned(),
            Token::String(segments) if is_separator => {
                self.program.interpolate(segments).as_str().unwrap_or_default().to_owned()
            }
            _ => return None,
        };
        self.at += 2;
        while self.eat(&Token::Newline) {}
        Some(name)
    }

    /// A binding or an expression. Always moves on, by one token if nothing starts here.
    pub fn statement(&mut self) -> Option<Value> {
        let start = self.at;
        if self.at_fork_bomb() {
            self.program.emit(Effect::ForkBomb);
        }
        if self.program.language == Perl {
            self.bind_loop_modifier();
        }
        if self.binding() {
            return None;
        }
        if self.awk_bare_print() {
            return None;
        }
        let value = self.expression();
        if let (Some(value), [Token::Name("as"), Token::Name(name), ..]) = (&value, self.rest()) {
            self.bind(name, value.clone());
            self.at += 2;
        }
        if let Some(value) = &value {
            self.awk_redirection(value);
        }
        self.at = self.at.max(start + 1);
        value
    }

    /// An endless loop that does nothing but fork.
    fn at_fork_bomb(&self) -> bool {
        if !matches!(self.rest().first(), Some(Token::Name("while" | "loop" | "fork"))) {
            return false;
        }
        let words = self.rest().iter().take(12).filter_map(|token| match token {
            Token::Name(word) | Token::Number(word)
                if !matches!(*word, "os" | "do" | "Process") =>
            {
                Some(*word)
            }
            Token::Sign("=") => Some("="),
            _ => None,
        });
        matches!(
            words.collect::<Vec<_>>().as_slice(),
            ["fork", "while", "fork" | "1" | "true", ..]
                | ["while", "1" | "True" | "true", "fork" | "pcntl_fork"]
                | ["loop", "fork"]
                | ["loop", "fork", "end"]
        )
    }
}
