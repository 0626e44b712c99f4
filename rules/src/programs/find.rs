//! `find` and `fd`: what they select, and what they do to it.

use crate::eval::{Call, Damage, Eval};
use crate::pack::builtin::lists;
use crate::paths::{FileTest, Filter, Removal, basename};
use crate::value::{self, OUTPUT};

/// Deeper parentheses are read as if they were not there.
const MAX_GROUPS: usize = 16;
const LINE: &str = "%p\n";
/// Tests and options that take one word and that the filter learns nothing from.
const WITH_VALUE: &[&str] = &[
    "-amin",
    "-anewer",
    "-atime",
    "-cmin",
    "-cnewer",
    "-ctime",
    "-fstype",
    "-gid",
    "-group",
    "-ilname",
    "-inum",
    "-links",
    "-lname",
    "-mmin",
    "-mtime",
    "-newer",
    "-perm",
    "-samefile",
    "-size",
    "-uid",
    "-used",
    "-user",
    "-xtype",
    "-context",
];

enum Action<'w> {
    Delete,
    Run(&'w [&'w str]),
    /// With the format of `-printf`.
    Print(&'w str),
    Write(&'w str),
}

/// Reads an expression, and notes with each action what is known of the files that reach it.
struct Expression<'w> {
    words: &'w [&'w str],
    actions: Vec<(Action<'w>, Filter)>,
    max_depth: Option<usize>,
}

impl<'w> Expression<'w> {
    fn next(&mut self) -> Option<&'w str> {
        self.words.split_off_first().copied()
    }

    fn alternatives(&mut self, outer: &Filter, depth: usize) -> Filter {
        let mut earlier: Option<Filter> = None;
        let mut outer = outer.clone();
        let mut chain = Filter::default();
        let mut negated = false;
        while let Some(word) = self.next() {
            let term = match word {
                ")" if depth > 0 => break,
                "!" | "-not" => {
                    negated = !negated;
                    continue;
                }
                "-o" | "-or" | "," => {
                    let done = std::mem::take(&mut chain);
                    outer.narrowed |= word != "," && done.narrowed;
                    outer.skipped.extend(
                        done.skipped.iter().take(32 - outer.skipped.len().min(32)).cloned(),
                    );
                    earlier = Some(earlier.map_or(done.clone(), |earlier| earlier.or(done)));
                    continue;
                }
                "-prune" => {
                    Filter { skipped: chain.names.clone().unwrap_or_default(), ..Filter::default() }
                }
                "(" if depth < MAX_GROUPS => {
                    let reaching =
                        if negated { outer.clone() } else { outer.clone().and(chain.clone()) };
                    self.alternatives(&reaching, depth + 1)
                }
                "-path" | "-ipath" | "-wholename" if negated => {
                    let folder = self.next().and_then(|path| path.strip_suffix("/*")).map(basename);
                    negated = false;
                    Filter {
                        skipped: folder.map(str::to_owned).into_iter().collect(),
                        ..Filter::narrowed()
                    }
                }
                _ => self.primary(word, || outer.clone().and(chain.clone())),
            };
            chain = chain.and(if std::mem::take(&mut negated) { Filter::narrowed() } else { term });
        }
        earlier.map_or(chain.clone(), |earlier| earlier.or(chain))
    }

    fn primary(&mut self, word: &str, reaching: impl Fn() -> Filter) -> Filter {
        let action = match word {
            "-name" => {
                let name = as_glob(self.next().unwrap_or("*"));
                let tests = vec![FileTest::Name(name.clone())];
                return Filter { tests, ..Filter::named(vec![name]) };
            }
            "-iname" => {
                let name = as_glob(self.next().unwrap_or("*"));
                let listed = lists::OUTPUTS.iter().find(|known| known.eq_ignore_ascii_case(&name));
                return Filter::named(vec![listed.map_or(name, |&known| known.to_owned())]);
            }
            "-regex" | "-iregex" => return Filter::by_expression(self.next().unwrap_or_default()),
            "-path" | "-ipath" | "-wholename" => {
                let path = as_glob(self.next().unwrap_or("*"));
                let last = path.trim_end_matches("/*").rsplit_once('/').map(|(_, last)| last);
                // In a path, `*` also matches `/`.
                let name = last.filter(|name| !name.chars().skip(1).any(|c| c == '*'));
                return name.map_or(Filter::narrowed(), |name| {
                    Filter::named(vec![name.to_owned()]).and(Filter::narrowed())
                });
            }
            "-type" => {
                let kind = self.next();
                return Filter {
                    only_folders: kind == Some("d"),
                    narrowed: !matches!(kind, Some("f" | "d")),
                    tests: FileTest::of(word, kind.unwrap_or_default()),
                    ..Filter::default()
                };
            }
            "-empty" => {
                return Filter {
                    only_empty: true,
                    tests: vec![FileTest::Empty],
                    ..Filter::narrowed()
                };
            }
            "-maxdepth" => {
                self.max_depth = self.next().and_then(|depth| depth.parse().ok());
                return Filter::default();
            }
            "-mindepth" | "-regextype" => {
                self.next();
                return Filter::default();
            }
            "-a" | "-and" | "-true" | "-depth" | "-xdev" | "-mount" | "-follow" | "-noleaf"
            | "-daystart" => {
                return Filter::default();
            }
            "-delete" => Action::Delete,
            "-print" | "-print0" | "-ls" => Action::Print(LINE),
            "-printf" => Action::Print(
                self.next()
                    .filter(|text| text.contains(" %p") || text.contains("\"%p"))
                    .unwrap_or(LINE),
            ),
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                Action::Write(self.next().unwrap_or_default())
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let ends = |at: &usize| {
                    self.words[*at] == ";"
                        || self.words[*at] == "+" && *at > 0 && self.words[at - 1] == "{}"
                };
                let (command, rest) = self
                    .words
                    .split_at((0..self.words.len()).find(ends).unwrap_or(self.words.len()));
                self.words = rest.get(1..).unwrap_or_default();
                self.actions.push((Action::Run(command), reaching()));
                // Its status is a test.
                return Filter::narrowed();
            }
            _ => {
                if WITH_VALUE.contains(&word) || word.starts_with("-newer") {
                    let tests = FileTest::of(word, self.next().unwrap_or_default());
                    return Filter { tests, ..Filter::narrowed() };
                }
                return Filter::narrowed();
            }
        };
        self.actions.push((action, reaching()));
        Filter::default()
    }
}

fn as_glob(word: &str) -> String {
    word.chars()
        .map(|c| if value::is_hole(c) { '?' } else { value::unmark_wildcard(c) })
        .collect::<String>()
        + if value::has_hole(word) { "*" } else { "" }
}

impl Eval<'_> {
    pub(super) fn find(&mut self, call: &Call<'_>) -> String {
        let words: Vec<&str> = call.words.iter().map(String::as_str).collect();
        let is_global = |word: &&&str| {
            matches!(**word, "-H" | "-L" | "-P" | "-E" | "-x" | "-s" | "--")
                || word.starts_with("-O")
        };
        let (globals, words) = words.split_at(words.iter().take_while(is_global).count());
        let is_root = |word: &&&str| !word.starts_with('-') && !matches!(**word, "(" | "!");
        let (roots, words) = words.split_at(words.iter().take_while(is_root).count());
        let roots = if roots.is_empty() { &["."] } else { roots };
        let follow = globals.contains(&"-L") || globals.contains(&"-H");

        // With these, a walk of the roots does not show what the search finds.
        let reaches_further = globals.contains(&"-L")
            || words.iter().any(|word| value::has_hole(word))
            || words.iter().any(|word| matches!(*word, "-follow" | "-daystart" | "-files0-from"));

        let mut expression = Expression { words, actions: Vec::new(), max_depth: None };
        let whole = expression.alternatives(&Filter::default(), 0);
        if expression.actions.is_empty() {
            expression.actions.push((Action::Print(LINE), whole));
        }
        let mut output = String::new();
        for (action, filter) in expression.actions {
            if matches!(action, Action::Print(_)) && !self.setting.captured
                || !self.budget.spend(256 * roots.len())
            {
                continue;
            }
            let found = self.select(
                roots,
                follow,
                Filter { max_depth: expression.max_depth, reaches_further, ..filter },
            );
            match action {
                Action::Print(format) => {
                    output +=
                        &format.replace("%p", &found).replace("\\n", "\n").replace("\\0", "\n");
                }
                Action::Write(file) => self.write(file),
                Action::Delete => {
                    self.report("strict.find-delete", Damage::named(roots.iter().copied()));
                    self.remove(&[&found], Removal { recursive: false, rule: Some("delete.find") });
                }
                Action::Run(command) => output += &self.run_over(command, Some("{}"), &[&found]),
            }
        }
        output
    }

    pub(super) fn fd(&mut self, call: &Call<'_>) -> String {
        let args = &call.args;
        let words = call.words;
        let starts_command =
            |word: &String| matches!(word.as_str(), "-x" | "-X" | "--exec" | "--exec-batch");
        let command = words.iter().position(starts_command).map_or(&[][..], |at| &words[at + 1..]);
        let command: Vec<&str> =
            command.iter().map(String::as_str).take_while(|word| *word != ";").collect();
        let own = &args.operands[..args.operands.len().saturating_sub(command.len())];
        let pattern = own.first().filter(|pattern| !matches!(**pattern, "" | "."));
        let mut filter = pattern.map_or(Filter::default(), |pattern| match args.has("-g") {
            true => Filter::named(vec![as_glob(pattern)]),
            false
                if !pattern.contains(['\\', '|', '[', '*', '(', '+'])
                    && crate::paths::is_regenerable_name(pattern.trim_matches(['^', '$'])) =>
            {
                Filter::named(vec![pattern.trim_matches(['^', '$']).to_owned()])
            }
            false => Filter::by_expression(pattern),
        });
        let extensions: Vec<String> =
            args.values("-e").map(|extension| format!("*.{extension}")).collect();
        if !extensions.is_empty() {
            filter = filter.and(Filter::named(extensions));
        }
        // Its patterns are read only roughly.
        filter.reaches_further = true;
        let found = self.select(
            own.get(1..).filter(|roots| !roots.is_empty()).unwrap_or(&["."]),
            true,
            filter,
        );
        match command.is_empty() {
            true => found + "\n",
            false => {
                let placeholder = command.iter().any(|word| word.contains("{}")).then_some("{}");
                self.run_over(&command, placeholder, &[&found]);
                OUTPUT.into()
            }
        }
    }
}
