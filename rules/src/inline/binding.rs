//! Statements that give a name a value: assignments, imports, loops and parameters.

use super::Language::{JavaScript, Perl, Php, Python, R, Ruby};
use super::library::module_name;
use super::reader::Reader;
use super::token::Token::{self, Name, Newline, Sign};
use super::value::Value;

/// How far ahead a list of names, or the `for` of a comprehension, is looked for.
const LOOKAHEAD: usize = 64;
const MAX_OPENED_MODULES: usize = 16;

impl<'a> Reader<'a> {
    pub(super) fn bind(&mut self, name: &str, value: Value) {
        self.program.variables.insert(name.to_owned(), value);
    }

    /// Reads a binding, if one starts here.
    pub(super) fn binding(&mut self) -> bool {
        let language = self.program.language;
        let starts_line = self.at == 0
            || matches!(
                self.tokens[self.at - 1],
                Newline | Sign(";") | Name("const" | "let" | "var")
            );
        match (self.rest(), language) {
            ([Name("import"), ..], Python) => self.python_import(""),
            ([Name("from"), Name(_), ..], Python) if starts_line => {
                self.at += 1;
                let module = self.dotted_name();
                self.python_import(&module);
            }
            ([Name("import"), Name(_) | Sign("{" | "*"), ..], JavaScript) => {
                self.javascript_import()
            }
            ([Name("const" | "let" | "var"), Sign("{"), ..], JavaScript) => {
                self.at += 1;
                let fields = self.fields();
                let module = if self.eat(&Sign("=")) { self.expression() } else { None };
                self.bind_fields(&fields, &module.unwrap_or_default());
            }
            ([Name("for" | "foreach"), ..], _) => self.loop_header(),
            ([Name("def" | "function"), Name(name), Sign("("), ..], _) => {
                self.at += 2;
                let parameters = self.parameters(")");
                let function = self.program.define(&parameters);
                self.bind(name, function);
            }
            (
                [
                    Name(name),
                    Sign("."),
                    Name(method @ ("append" | "extend" | "push")),
                    Sign("("),
                    ..,
                ],
                _,
            ) if matches!(self.program.variables.get(*name), Some(Value::List(_))) => {
                self.at += 4;
                let mut added = self.items(Some(")")).positional;
                let added = if *method == "extend" {
                    added.pop().unwrap_or_default()
                } else {
                    Value::List(added)
                };
                self.append(name, added);
            }
            ([Name(name), Sign("<"), Sign("-"), ..], R) => self.assignment(name, "=", 3),
            ([Name(name), Sign(sign @ ("=" | ":=" | "+=" | ".=")), ..], _) => {
                self.assignment(name, sign, 2)
            }
            ([Name(name), Sign(":"), Name(_), Sign("="), ..], Python | JavaScript)
                if starts_line && !matches!(*name, "else" | "try" | "except" | "finally") =>
            {
                self.assignment(name, "=", 4);
            }
            _ => return false,
        }
        true
    }

    fn assignment(&mut self, name: &str, sign: &str, length: usize) {
        self.at += length;
        while self.eat(&Newline) {}
        let value = match self.callback_head() {
            Some(parameters) => self.program.define(&parameters),
            None => self.expression().unwrap_or_default(),
        };
        // A text that is built from a download in a loop has that origin.
        if matches!(sign, "+=" | ".=") && !matches!(value, Value::From(_)) {
            self.append(name, value)
        } else {
            self.bind(name, value)
        }
    }

    fn append(&mut self, name: &str, added: Value) {
        let before = self.program.variables.remove(name).unwrap_or_default();
        let value = self.program.concatenate(before, added);
        let value = self.program.paid(value);
        self.bind(name, value);
    }

    fn dotted_name(&mut self) -> String {
        let mut name = String::new();
        while let [Name(part), ..] = self.rest() {
            name += part;
            self.at += 1;
            if !self.eat(&Sign(".")) {
                break;
            }
            name.push('.');
        }
        name
    }

    fn python_import(&mut self, module: &str) {
        if !self.eat(&Name("import")) {
            return;
        }
        if self.eat(&Sign("*")) && self.program.opened_modules.len() < MAX_OPENED_MODULES {
            self.program.opened_modules.push(module.to_owned());
        }
        let parenthesized = self.eat(&Sign("("));
        loop {
            while parenthesized && self.eat(&Newline) {}
            let name = self.dotted_name();
            let alias = if self.eat(&Name("as")) { self.dotted_name() } else { name.clone() };
            let symbol = self.program.paid(Value::Symbol(if module.is_empty() {
                name
            } else {
                format!("{module}.{name}")
            }));
            self.bind(&alias, symbol);
            if !self.eat(&Sign(",")) {
                break;
            }
        }
        while parenthesized && (self.eat(&Newline) || self.eat(&Sign(")"))) {}
    }

    fn javascript_import(&mut self) {
        self.at += 1;
        let mut whole = Vec::new();
        let mut fields = Vec::new();
        loop {
            match self.rest() {
                [Name("from"), Token::String(_), ..] => break,
                [Sign("{"), ..] => {
                    fields = self.fields();
                    continue;
                }
                [Name("as") | Sign("*" | ","), ..] => {}
                [Name(name), ..] => whole.push(*name),
                _ => return,
            }
            self.at += 1;
        }
        self.at += 1;
        let module = Value::Symbol(module_name(
            self.expression().unwrap_or_default().as_str().unwrap_or_default(),
        ));
        self.bind_fields(&fields, &module);
        for name in whole {
            let module = self.program.paid(module.clone());
            self.bind(name, module);
        }
    }

    /// `{a, b: c, d as e}`, as pairs of field and variable.
    fn fields(&mut self) -> Vec<(&'a str, &'a str)> {
        let mut fields = Vec::new();
        loop {
            self.at += 1;
            match self.rest() {
                [Name(field), Sign(":") | Name("as"), Name(variable), ..] => {
                    fields.push((*field, *variable));
                    self.at += 2;
                }
                [Name(field), ..] => fields.push((*field, *field)),
                [Sign(",") | Newline, ..] => {}
                _ => break,
            }
        }
        self.eat(&Sign("}"));
        fields
    }

    fn bind_fields(&mut self, fields: &[(&str, &str)], owner: &Value) {
        for (field, variable) in fields {
            let owner = self.program.paid(owner.clone());
            let value = self.program.member(owner, field);
            self.bind(variable, value);
        }
    }

    /// `for x in xs`, `for (const x of xs)`, Perl's `for my $x (xs)` and PHP's `foreach (xs as $x)`.
    fn loop_header(&mut self) {
        self.at += 1;
        let head = self
            .rest()
            .iter()
            .take(12)
            .take_while(|token| matches!(token, Name(_) | Sign("(" | ")" | ",")));
        let head: Vec<&Token> = head.collect();
        let separator = match self.program.language {
            Perl if matches!(head.first(), Some(Name("my"))) => Some(2),
            Perl => Some(usize::from(
                matches!(head.as_slice(), [Name(name), Sign("("), ..] if name.starts_with('$')),
            )),
            Php => None,
            _ => head.iter().position(|token| matches!(token, Name("in" | "of"))),
        };
        let Some(separator) = separator else { return };
        let names = head.iter().take(separator).filter_map(|token| match token {
            Name(name) if !matches!(*name, "const" | "let" | "var" | "my" | "await") => Some(*name),
            _ => None,
        });
        let names: Vec<&str> = names.collect();
        self.at += separator + usize::from(self.program.language != Perl);
        let element = self.expression().unwrap_or_default().element();
        if self.program.language == JavaScript {
            self.eat(&Sign(")"));
        }
        match (names.as_slice(), element) {
            ([], element) => self.bind("$_", element),
            ([name], element) => self.bind(name, element),
            (names, element) => {
                let mut fields =
                    if let Value::List(fields) = element { fields } else { Vec::new() }.into_iter();
                for name in names {
                    self.bind(name, fields.next().unwrap_or_default());
                }
            }
        }
    }

    /// In `[f(x) for x in xs]` the variable is used before its loop is seen.
    pub(super) fn bind_comprehension(&mut self) {
        let mut depth = 0;
        let found = self.rest().iter().take(LOOKAHEAD).position(|token| {
            depth += i32::from(matches!(token, Sign("(" | "[" | "{")))
                - i32::from(matches!(token, Sign(")" | "]" | "}")));
            depth < 0 || (depth == 0 && *token == Name("for"))
        });
        if let Some(offset) = found.filter(|_| depth == 0) {
            self.bind_loop_ahead(offset);
        }
    }

    /// Likewise in Perl's `unlink for glob "*"`.
    pub(super) fn bind_loop_modifier(&mut self) {
        if self.at > 0 && !matches!(self.tokens[self.at - 1], Sign(";" | "{") | Newline) {
            return;
        }
        let mut statement = self
            .rest()
            .iter()
            .take(LOOKAHEAD)
            .take_while(|token| !matches!(token, Sign(";" | "{")));
        if let Some(offset @ 1..) =
            statement.position(|token| matches!(token, Name("for" | "foreach")))
        {
            self.bind_loop_ahead(offset);
        }
    }

    fn bind_loop_ahead(&mut self, offset: usize) {
        let start = self.at;
        self.at += offset;
        self.loop_header();
        self.program.spend(size_of::<Token>() * (self.at - start));
        self.at = start;
    }

    /// The parameters of the anonymous function or block that starts here, if one does.
    pub(super) fn callback_head(&mut self) -> Option<Vec<&'a str>> {
        let is_arrow = || {
            let mut inside = self
                .rest()
                .iter()
                .take(LOOKAHEAD)
                .skip(1)
                .skip_while(|token| matches!(token, Name(_) | Sign("," | ":")));
            inside.next() == Some(&Sign(")")) && inside.next() == Some(&Sign("=>"))
        };
        let (skipped, close) = match (self.rest(), self.program.language) {
            ([Name(_), Sign("=>"), ..], JavaScript) => (0, "=>"),
            ([Sign("("), ..], JavaScript) if is_arrow() => (1, "=>"),
            ([Name("function"), Sign("("), ..], _) => (2, ")"),
            ([Name("lambda"), ..], Python) => (1, ":"),
            ([Sign("|"), Name(_), Sign("|" | ","), ..], Ruby) => (1, "|"),
            _ => return None,
        };
        self.at += skipped;
        Some(self.parameters(close))
    }

    /// Gives a callback's first parameter its value, and hides the variables that the others shadow.
    pub(super) fn bind_callback(&mut self, parameters: &[&str]) {
        let mut first = self.program.paid(self.program.callback_argument.clone());
        for name in parameters {
            self.bind(name, std::mem::take(&mut first));
        }
    }

    fn parameters(&mut self, close: &str) -> Vec<&'a str> {
        let mut names = Vec::new();
        let mut starts_parameter = true;
        for token in self.rest().iter().take(LOOKAHEAD) {
            self.at += 1;
            match token {
                Sign(sign) if *sign == close => break,
                Name(name) if starts_parameter => names.push(*name),
                _ => {}
            }
            starts_parameter = matches!(token, Sign("," | "("));
        }
        names
    }
}
