//! Commands that would send a mask somewhere as if it were the value.
//!
//! A mask may be searched for, printed, and written to a file in which its value is put back.

use super::agents::words_of;
use super::masks_in;
use super::sources::may_name_source;
use crate::hosts::{is_launcher, is_shell};
use crate::pack::builtin::lists;
use crate::paths::{basename, is_listed};
use crate::shell;
use crate::shell::ast::{Command, CommandKind, Part, Pipeline, RedirectKind, Script, Word};

/// Says whether a mask stands for one of the session's secrets.
type IsKnown<'a> = &'a dyn Fn(&str) -> bool;

/// The first mask that shell text misuses. Text that cannot be parsed is left to its execs.
pub fn misused_in_text(text: &[u8], is_known: IsKnown<'_>) -> Option<String> {
    first_mask(text, is_known)?;
    Search { is_known }.script(&shell::parse(text).ok()?, false)
}

/// The first mask that a program other than a shell misuses. Where its output goes is not known.
pub fn misused_in_exec(argv: &[Vec<u8>], is_known: IsKnown<'_>) -> Option<String> {
    let mask = argv.iter().find_map(|word| first_mask(word, is_known))?;
    let words: Vec<String> = argv.iter().map(|word| String::from_utf8_lossy(word).into()).collect();
    (role_of(&words, "") == Role::User).then_some(mask)
}

fn first_mask(text: &[u8], is_known: IsKnown<'_>) -> Option<String> {
    masks_in(text).map(|(_, mask)| mask).find(|mask| is_known(mask)).map(str::to_owned)
}

/// What a program does with a mask that it is given.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It looks for it, or writes it where its value is put back. A wrapper's command is seen later.
    Keeper,
    Printer,
    User,
}

fn role_of(words: &[String], input: &str) -> Role {
    let Some((program, arguments)) = words.split_first() else { return Role::User };
    let program = basename(program);
    let names_source = || {
        arguments.iter().map(String::as_str).chain([input]).flat_map(words_of).any(may_name_source)
    };
    let is_search = lists::MASK_SEARCHES.contains(&program)
        || matches!(program, "xargs" | "find")
            && arguments.iter().any(|it| lists::MASK_SEARCHES.contains(&basename(it)))
        || program == "git"
            && arguments.iter().any(|it| lists::MASK_SEARCHES_OF_GIT.contains(&&**it));
    // What comes before the wrapped program, as in `env KEY=… sh`, is not seen again.
    let mut before_mask =
        arguments.iter().take_while(|it| masks_in(it.as_bytes()).next().is_none());
    let is_wrapper = is_launcher(program) && before_mask.any(|it| is_known_program(it));
    let edits_in_place = program == "sed" && arguments.iter().any(|it| is_in_place_option(it));
    if is_search
        || is_wrapper
        || is_listed(lists::MASK_FILE_TOOLS, program)
        || is_listed(lists::MASK_EDITORS, program) && names_source()
    {
        Role::Keeper
    } else if lists::MASK_READERS.contains(&program) && !edits_in_place {
        Role::Printer
    } else {
        Role::User
    }
}

fn is_known_program(word: &str) -> bool {
    let name = basename(word);
    is_shell(name) || lists::MASK_SEARCHES.contains(&name) || lists::MASK_READERS.contains(&name)
}

fn is_in_place_option(word: &str) -> bool {
    word.starts_with("--in-place")
        || word.starts_with('-') && !word.starts_with("--") && word.contains('i')
}

struct Search<'a> {
    is_known: IsKnown<'a>,
}

impl Search<'_> {
    /// `is_sent` says that what the script prints goes on to a program or an ordinary file.
    fn script(&self, script: &Script, is_sent: bool) -> Option<String> {
        let mut pipelines = script.statements.iter().flat_map(|statement| {
            std::iter::once(&statement.first).chain(statement.rest.iter().map(|(_, next)| next))
        });
        pipelines.find_map(|pipeline| self.pipeline(pipeline, is_sent))
    }

    fn pipeline(&self, pipeline: &Pipeline, mut is_sent: bool) -> Option<String> {
        // From the end, since each command decides where the output of the one before it goes.
        for command in pipeline.commands.iter().rev() {
            if let Some(file) = output_file(command) {
                is_sent = !file.starts_with("/dev/") && !may_name_source(&file);
            }
            if let Some(mask) = self.command(command, is_sent) {
                return Some(mask);
            }
            is_sent = match simple_role(command) {
                Role::Keeper => false,
                Role::Printer => is_sent,
                Role::User => true,
            };
        }
        None
    }

    fn command(&self, command: &Command, is_sent: bool) -> Option<String> {
        let in_script = |script: &Script| self.script(script, is_sent);
        match &command.kind {
            CommandKind::Simple { assignments, words } => {
                let values = || assignments.iter().map(|assignment| &assignment.value);
                let inputs = command.redirects.iter().map(|redirect| redirect.kind.word());
                let mut given = words.iter().chain(inputs);
                let is_used = match simple_role(command) {
                    Role::Keeper => false,
                    Role::Printer => is_sent,
                    Role::User => true,
                };
                values()
                    .find_map(|word| self.mask_in(word))
                    .or_else(|| values().chain(words).find_map(|word| self.substituted(word)))
                    .or_else(|| given.find_map(|word| self.mask_in(word).filter(|_| is_used)))
            }
            CommandKind::Subshell(script)
            | CommandKind::Group(script)
            | CommandKind::For { body: script, .. }
            | CommandKind::ArithmeticFor { body: script, .. } => in_script(script),
            CommandKind::If { branches, otherwise } => {
                let scripts = branches.iter().flat_map(|(condition, body)| [condition, body]);
                scripts.chain(otherwise).find_map(in_script)
            }
            CommandKind::While { condition, body, .. } => {
                in_script(condition).or_else(|| in_script(body))
            }
            CommandKind::Case { arms, .. } => arms.iter().find_map(|arm| in_script(&arm.body)),
            CommandKind::Function { body, .. } => self.command(body, is_sent),
            CommandKind::Coprocess(inner) => self.command(inner, true),
            CommandKind::Test(_) | CommandKind::Arithmetic(_) => None,
        }
    }

    fn mask_in(&self, word: &Word) -> Option<String> {
        first_mask(literal(word).as_bytes(), self.is_known)
    }

    fn substituted(&self, word: &Word) -> Option<String> {
        word.parts.iter().find_map(|part| match part {
            Part::Command { script, .. } | Part::Process { script, .. } => {
                self.script(script, true)
            }
            _ => None,
        })
    }
}

fn simple_role(command: &Command) -> Role {
    let CommandKind::Simple { words, .. } = &command.kind else { return Role::Printer };
    let words: Vec<String> = words.iter().map(literal).collect();
    let input = command.redirects.iter().find_map(|redirect| match &redirect.kind {
        RedirectKind::HereDocument(document) => Some(literal(document.body())),
        _ => None,
    });
    match words.first() {
        // Its text is searched when it starts.
        Some(program) if is_shell(basename(program)) && words.len() > 2 => Role::Keeper,
        _ => role_of(&words, &input.unwrap_or_default()),
    }
}

fn output_file(command: &Command) -> Option<String> {
    let mut redirects = command.redirects.iter().rev();
    redirects.find_map(|redirect| match &redirect.kind {
        RedirectKind::Write(file)
        | RedirectKind::Append(file)
        | RedirectKind::WriteBoth(file)
        | RedirectKind::AppendBoth(file) => {
            matches!(redirect.descriptor, None | Some(1)).then(|| literal(file))
        }
        _ => None,
    })
}

/// The word without its expansions.
fn literal(word: &Word) -> String {
    let mut text = String::new();
    for part in &word.parts {
        if let Part::Literal(bytes) | Part::Quoted(bytes) = part {
            text += &String::from_utf8_lossy(bytes);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    fn is_misused(text: &str) -> bool {
        let text = text.replace('@', "[REDACTED:KEY]");
        super::misused_in_text(text.as_bytes(), &|mask| mask == "[REDACTED:KEY]").is_some()
    }

    #[test]
    fn a_mask_may_not_stand_in_for_the_value() {
        for text in [
            "curl -H 'Authorization: Bearer @' localhost",
            "export KEY=@; npm start",
            "KEY='@' node app.js",
            "echo @ | gh secret set KEY",
            "echo 'key: @' > config.yml",
            "cat > config.yml <<E\nkey: @\nE",
            "sed -i 's/old/@/' app.js",
            "if true; then deploy --key \"$(echo @)\"; fi",
            "python3 -c 'send(\"@\")'",
            "curl -d @ -K .env localhost",
            "sudo deploy @",
            "env KEY=@ sh deploy.sh",
        ] {
            assert!(is_misused(text), "{text}");
        }
    }

    #[test]
    fn a_mask_may_be_searched_printed_and_written_back() {
        for text in [
            "grep -rF '@' . | head > found.txt",
            "rg -F '@' | wc -l",
            "git log -S'@'",
            "git ls-files | xargs grep -F '@'",
            "find . -exec grep -lF '@' {} +",
            "echo '@' >&2",
            "cat > .env <<E\nKEY=@\nE",
            "{ echo A=1; echo KEY=@; } >> api/.env.local",
            "printf 'KEY=@\\n' | tee .env >/dev/null",
            "sed -i 's/^KEY=.*/KEY=@/' .env",
            "python3 - <<E\nopen('.env', 'w').write('KEY=@')\nE",
            "apply_patch <<E\n+KEY=@\nE",
            "git commit -m 'Show [REDACTED:NAME]'",
        ] {
            assert!(!is_misused(text), "{text}");
        }
    }
}
