//! The limits that keep a judgement quick and small, whatever the input.

/// Commands evaluated, counting each round of a loop and each call of a function.
pub const MAX_COMMANDS: usize = 200_000;
/// Bytes of all words, outputs and parsed texts together.
pub const MAX_BYTES: usize = 64 << 20;
/// Commands, wrappers and shells inside each other. It keeps the stack under 2 MB.
pub const MAX_NESTING: usize = 80;
/// Words from the braces of one word.
pub const MAX_BRACE_WORDS: usize = 16_384;
/// Files and folders looked at. Past it, nothing more is taken for scratch.
pub const MAX_LOOKUPS: usize = 300_000;
/// Runs of git. Past it, work counts as uncommitted.
pub const MAX_GIT_RUNS: usize = 128;
/// What a word costs beyond its text, so that empty words are not free.
pub const WORD_COST: usize = 32;

#[derive(Default)]
pub struct Budget {
    commands: usize,
    bytes: usize,
    nesting: usize,
    lookups: std::cell::Cell<usize>,
    git_runs: std::cell::Cell<usize>,
    /// Why evaluation stopped early.
    pub exhausted: Option<String>,
}

impl Budget {
    pub fn exhaust(&mut self, cause: impl ToString) {
        self.exhausted.get_or_insert_with(|| cause.to_string());
    }

    /// Whether one more command may start. If so, [`Self::leave`] must follow it.
    pub fn enter(&mut self) -> bool {
        self.commands += 1;
        if self.commands > MAX_COMMANDS {
            self.exhaust(format_args!("it runs more than {MAX_COMMANDS} commands"));
        } else if self.nesting == MAX_NESTING {
            self.exhaust(format_args!("it nests more than {MAX_NESTING} commands deep"));
        }
        self.nesting += usize::from(self.exhausted.is_none());
        self.exhausted.is_none()
    }

    pub fn leave(&mut self) {
        self.nesting -= 1;
    }

    /// Whether that many more bytes may be made.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > MAX_BYTES {
            self.exhaust(format_args!("it expands to more than {} MiB", MAX_BYTES >> 20));
        }
        self.exhausted.is_none()
    }

    /// Whether that many more files may be looked at.
    pub fn look(&self, count: usize) -> bool {
        self.lookups.set(self.lookups.get() + count);
        self.lookups.get() <= MAX_LOOKUPS
    }

    pub fn may_run_git(&self) -> bool {
        self.git_runs.set(self.git_runs.get() + 1);
        self.git_runs.get() <= MAX_GIT_RUNS
    }
}
