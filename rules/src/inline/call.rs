//! Turns a call of a library function into its effects and its value.

use super::Language::{JavaScript, Perl, Python, Ruby};
use super::effect::Effect;
use super::library::{Action, action, module_name};
use super::reader::Program;
use super::text::Text;
use super::token::is_name_byte;
use super::value::{Arguments, Origin, Value};

impl Program {
    pub(super) fn action(&self, callee: &Value) -> Option<Action> {
        let Value::Symbol(name) = callee else { return None };
        let opened = || {
            self.opened_modules
                .iter()
                .find_map(|module| action(self.language, &format!("{module}.{name}")))
        };
        // Node's `rmSync` and `execSync` are unmistakable, however the code came by them.
        let synchronous = || {
            let function = name
                .rsplit('.')
                .next()
                .filter(|last| self.language == JavaScript && last.ends_with("Sync"))?;
            ["fs", "child_process"]
                .iter()
                .find_map(|module| action(JavaScript, &format!("{module}.{function}")))
        };
        action(self.language, name).or_else(opened).or_else(synchronous)
    }

    /// What a callback or block given to this function receives.
    pub(super) fn yields(&self, callee: &Value) -> Value {
        match self.action(callee) {
            Some(Action::Download) => Value::From(Origin::Download(Text::unknown())),
            Some(Action::Connect) => Value::From(Origin::Socket),
            Some(Action::Expansion(shell)) => Value::Text(Text::expansion(shell)),
            // `import("fs").then(fs => …)`
            _ => match callee {
                Value::Symbol(name) if name.ends_with(".then") => {
                    Value::Symbol(name.trim_end_matches(".then").to_owned())
                }
                _ => Value::Unknown,
            },
        }
    }

    pub(super) fn call(&mut self, callee: &Value, arguments: &Arguments) -> Value {
        let value = match (self.action(callee), callee) {
            (Some(action), _) => self.act(action, arguments),
            (None, Value::Symbol(name)) => self.unknown_call(name, arguments),
            (None, &Value::Function(function)) => {
                self.call_own(function, arguments);
                Value::Unknown
            }
            (None, _) => Value::Unknown,
        };
        self.paid(value)
    }

    /// A name that may be a call without arguments, or a module.
    pub(super) fn call_bare(&mut self, callee: Value) -> Value {
        match (self.action(&callee), &callee) {
            (Some(Action::Connect | Action::Redirect), _) => {
                self.call(&callee, &Arguments::default())
            }
            (None, Value::Symbol(name)) => {
                self.database_call(name, &Arguments::default());
                callee
            }
            _ => self.settle(callee),
        }
    }

    fn act(&mut self, action: Action, arguments: &Arguments) -> Value {
        let path = || arguments.text(0);
        let folder =
            || arguments.option("cwd").or_else(|| arguments.option("chdir")).map(Value::text);
        // Perl and Ruby take any number of paths. Elsewhere the later arguments are options.
        let paths = if matches!(self.language, Perl | Ruby) {
            arguments.texts_from(0)
        } else {
            arguments.first().flatten()
        };
        match action {
            Action::ShellOrArgv if arguments.texts_from(0).len() > 1 => {
                return self.run(arguments.texts_from(0), folder());
            }
            Action::Shell if arguments.option("input").is_some() => {
                return self.run_with_input(arguments, folder());
            }
            Action::Shell | Action::ShellOrArgv => {
                return self
                    .run_shell(arguments.option("cmd").unwrap_or(arguments.first()), folder());
            }
            Action::Spawn => {
                let rest = match arguments.option("args").unwrap_or(arguments.get(1)) {
                    list @ Value::List(_) => list.flatten(),
                    _ => Vec::new(),
                };
                if arguments.is_set("shell") {
                    let script = rest
                        .into_iter()
                        .fold(path(), |script, word| script.then(Text::literal(" ")).then(word));
                    return self.run_shell(&Value::Text(script), folder());
                }
                return self.run([vec![path()], rest].concat(), folder());
            }
            Action::Exec { skipped } => {
                let argv = [arguments.text(skipped)]
                    .into_iter()
                    .chain(arguments.texts_from(skipped + 1).into_iter().skip(1));
                return self.run(argv.collect(), None);
            }
            Action::Delete if !arguments.is_set("recursive") => {
                self.emit(Effect::DeleteFile(path()))
            }
            Action::DeleteTree | Action::Delete => {
                for path in paths.into_iter().take(if self.language == Ruby {
                    arguments.first().flatten().len()
                } else {
                    usize::MAX
                }) {
                    self.emit(Effect::DeleteTree(path));
                }
            }
            Action::DeleteFiles => {
                for path in paths {
                    self.emit(Effect::DeleteFile(path));
                }
            }
            Action::Open => {
                return self.open(path(), arguments.option("mode").unwrap_or(arguments.get(1)));
            }
            Action::Read => return self.open(path(), &Value::Unknown),
            Action::PerlOpen => self.perl_open(arguments),
            Action::Write => self.emit(Effect::Write(path())),
            Action::Copy => self.emit(Effect::Write(arguments.text(1))),
            Action::Move => self.emit(Effect::Move { from: path(), to: arguments.text(1) }),
            Action::Chmod { mode_first: true, recursive } => {
                for path in arguments.texts_from(1) {
                    self.chmod(path, arguments.get(0), recursive);
                }
            }
            Action::Chmod { recursive, .. } => {
                self.chmod(path(), arguments.option("mode").unwrap_or(arguments.get(1)), recursive)
            }
            Action::Kill { signal_first, group } => {
                let process = arguments.text(usize::from(signal_first));
                let process = if group && !process.starts_unknown() {
                    Text::literal("-").then(process)
                } else {
                    process
                };
                self.emit(Effect::Kill {
                    signal: signal_name(arguments.get(usize::from(!signal_first))),
                    process,
                });
            }
            Action::ChangeFolder => self.emit(Effect::ChangeFolder(path())),
            Action::Evaluate => match arguments.first() {
                Value::Text(code) => _ = self.read(&code.source()),
                other => self.run_origin(other),
            },
            Action::Download => return self.download(arguments),
            Action::DownloadToFile => {
                self.emit(Effect::Save { url: path(), path: arguments.text(1) })
            }
            Action::Connect => {
                self.opens_socket = true;
                return Value::From(Origin::Socket);
            }
            Action::Redirect => self.offers_shell = true,
            Action::Map => {
                let function = arguments
                    .get(0)
                    .as_str()
                    .map_or_else(|| arguments.get(0).clone(), |name| Value::Symbol(name.into()));
                if self.action(&function) != Some(Action::Map) {
                    return self.call(&function, &Arguments::of(arguments.get(1).element()));
                }
            }
            _ => return self.compute(action, arguments),
        }
        Value::Unknown
    }

    /// The functions that only give a value.
    fn compute(&mut self, action: Action, arguments: &Arguments) -> Value {
        let first = arguments.first();
        let path = arguments.text(0);
        Value::Text(match action {
            Action::Decode => return Value::From(Origin::Decoding),
            Action::Buffer
                if matches!(arguments.get(1).as_str(), Some("base64" | "base64url" | "hex")) =>
            {
                return Value::From(Origin::Decoding);
            }
            Action::Stdin => return Value::From(Origin::Stdin),
            Action::Import if is_url(&path) => {
                self.emit(Effect::RunDownload(path));
                return Value::Unknown;
            }
            Action::Import => {
                return first
                    .as_str()
                    .map_or(Value::Unknown, |name| Value::Symbol(module_name(name)));
            }
            Action::List => return Value::List(arguments.positional.clone()),
            Action::Format => {
                let values = Arguments {
                    positional: arguments.positional.iter().skip(1).cloned().collect(),
                    named: Vec::new(),
                };
                return self.format(first, &values);
            }
            Action::SplitWords => {
                return self.method(first.clone(), "split", &Arguments::default());
            }
            Action::Walk => {
                let name = Value::Text(Text::literal("**/*").into_pattern());
                return Value::List(vec![Value::List(vec![Value::Text(path), name.clone(), name])]);
            }
            Action::Join { .. } if arguments.positional.is_empty() => Text::literal("."),
            Action::Join { resets } => arguments
                .texts_from(0)
                .into_iter()
                .fold(Text::default(), if resets { Text::resolve } else { Text::child }),
            Action::ExpandHome => match path.start() {
                start if start.starts_with(b"$HOME") => {
                    Text::expansion("${HOME}").then(path.without_start("$HOME".len()))
                }
                _ => path.expand_tilde(),
            },
            Action::Parent => path.child(Text::literal("..")),
            Action::Glob if self.language == Python => path.into_pattern(),
            Action::Glob => path.expand_tilde().into_pattern(),
            Action::ListFolder => Text::literal("*").into_pattern(),
            Action::ScanFolder => path.child(Text::literal("*").into_pattern()),
            Action::Concatenate => {
                arguments.texts_from(0).into_iter().fold(Text::default(), Text::then)
            }
            Action::Environment => environment(first),
            Action::Expansion(shell) => Text::expansion(shell),
            _ => return first.clone(),
        })
    }

    fn download(&mut self, arguments: &Arguments) -> Value {
        if let Value::From(Origin::Download(_)) = arguments.first() {
            return arguments.first().clone();
        }
        let url = arguments.option("url").map_or_else(|| arguments.text(0), Value::text);
        let upload = arguments.values().skip(1).find_map(|value| match value.origin() {
            Some(Origin::File(path)) if !path.starts_unknown() => Some(path.clone()),
            _ => None,
        });
        self.emit(Effect::Fetch { url: url.clone(), upload });
        Value::From(Origin::Download(url))
    }

    pub(super) fn open(&mut self, path: Text, mode: &Value) -> Value {
        if is_url(&path) {
            return self.download(&Arguments::of(Value::Text(path)));
        }
        if matches!(path.as_literal(), Some(b"0" | b"/dev/stdin" | b"php://stdin")) {
            return Value::From(Origin::Stdin);
        }
        if mode.as_str().is_some_and(|mode| mode.contains(['w', 'a', 'x', '+'])) {
            self.emit(Effect::Write(path.clone()));
        }
        Value::From(Origin::File(path))
    }

    fn perl_open(&mut self, arguments: &Arguments) {
        let mode = arguments.text(1);
        let signs = mode.start().iter().take_while(|byte| b"<>+|-& ".contains(byte)).count();
        let has = |sign: u8| mode.start()[..signs].contains(&sign);
        let target = if arguments.positional.len() > 2 {
            arguments.text(2)
        } else {
            mode.clone().without_start(signs)
        };
        if has(b'&') {
            self.offers_shell = true;
        } else if has(b'|') && arguments.positional.len() > 3 {
            self.run(arguments.texts_from(2), None);
        } else if has(b'|') {
            self.run_shell(&Value::Text(target), None);
        } else if has(b'>') {
            self.emit(Effect::Write(target));
        } else if let Some(command) = mode.start().trim_ascii_end().strip_suffix(b"|") {
            self.run_shell(&Value::literal(command), None);
        }
    }

    pub(super) fn chmod(&mut self, path: Text, mode: &Value, recursive: bool) {
        let Some(mode) = mode.as_str() else { return };
        let mode = match mode.strip_prefix('0') {
            Some(octal) => u32::from_str_radix(octal.trim_start_matches('o'), 8),
            None => mode.parse(),
        };
        if let Ok(mode @ ..=0o7777) = mode {
            self.emit(Effect::Chmod { mode, path, recursive });
        }
    }
}

fn is_url(text: &Text) -> bool {
    text.start().starts_with(b"http://") || text.start().starts_with(b"https://")
}

pub(super) fn environment(name: &Value) -> Text {
    let name = if let Value::Symbol(bare) = name { Some(bare.as_str()) } else { name.as_str() };
    match name {
        Some(name) if !name.is_empty() && name.bytes().all(is_name_byte) => {
            Text::expansion(format!("${{{name}}}"))
        }
        _ => Text::unknown(),
    }
}

fn signal_name(signal: &Value) -> String {
    let name =
        if let Value::Symbol(name) = signal { name.rsplit('.').next() } else { signal.as_str() };
    let name = name.map(|name| name.trim_start_matches("SIG"));
    let is_signal = |name: &&str| {
        !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
    };
    name.filter(is_signal).unwrap_or("TERM").to_owned()
}
