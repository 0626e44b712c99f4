//! Commands whose program only the run will show.

use super::{Eval, Origin};
use crate::pack::builtin::{self, lists};
use crate::shell::ast::{Part, Word};
use crate::value::{self, UNKNOWN};

/// The packs' entries under this name tell a program by its arguments alone.
const UNNAMED: &str = "(unnamed)";

impl Eval<'_> {
    /// Notes which program an unset variable stands for, if it is named after one: `$RM`, `$GIT_BIN`.
    pub(super) fn name_program(&mut self, first: &Word, argv: &mut [String]) {
        if !argv.first().is_some_and(|name| name.chars().eq([UNKNOWN])) {
            return;
        }
        let variable = first.parts.iter().find_map(|part| match part {
            Part::Parameter { parameter, .. } => Some(parameter.name.to_ascii_lowercase()),
            _ => None,
        });
        let variable = variable.unwrap_or_default();
        let words = variable.split('_').filter(|word| !lists::VARIABLE_AFFIXES.contains(word));
        let name = words.collect::<Vec<_>>().join("-");
        if builtin::program(&name).is_some() {
            argv[0] = self.hole(Origin::Program(name));
        }
    }

    pub(super) fn invoke_unknown(&mut self, argv: &[String], stdin: &str) -> String {
        self.argv = argv.into();
        self.check_code(&argv[0]);
        if argv.len() > 1 && argv[0].chars().all(value::is_hole) {
            let typed = self.typed_command();
            self.within(
                |setting| setting.uncertain = true,
                |eval| eval.quoting(|eval| eval.guess(argv, stdin), |_| typed),
            );
        }
        self.derived(stdin)
    }

    fn guess(&mut self, argv: &[String], stdin: &str) {
        let named = self.origins_in(&argv[0]).find_map(|origin| match origin {
            Origin::Program(name) => Some(name.clone()),
            _ => None,
        });
        let name = named.as_deref().unwrap_or(UNNAMED);
        self.invoke_named(name, &[&[name.to_owned()], &argv[1..]].concat(), stdin);
        // It may be empty, or a wrapper with its options, as `$SUDO` and `$TIMEOUT` are.
        let may_wrap = named.as_deref().and_then(builtin::program).is_none_or(|program| {
            program.entries.iter().any(|entry| entry.runs.is_some() && entry.when.is_none())
        });
        if may_wrap {
            let rest = argv.iter().skip_while(|word| word.chars().all(value::is_hole));
            self.invoke(&rest.cloned().collect::<Vec<_>>(), stdin);
        }
    }
}
