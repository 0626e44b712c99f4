//! Changes of permissions and owners.

use crate::eval::{Call, Damage, Eval};
use crate::paths::{below, join};
use crate::value::{FRESH, STAR};

impl Eval<'_> {
    pub(super) fn chmod(&mut self, call: &Call<'_>) {
        // `chmod -w file` has its mode among the options.
        let is_mode = |word: &String| {
            word.strip_prefix('-')
                .is_some_and(|rest| rest.starts_with(['r', 'w', 'x', 'X', 's', 't']))
        };
        let (mode, files) = match (call.words.iter().find(|word| is_mode(word)), call.args.after(0))
        {
            (Some(mode), files) => (mode.as_str(), files),
            (None, files) if call.args.has("--reference") => ("", files),
            (None, [mode, files @ ..]) => (*mode, files),
            (None, []) => return,
        };
        self.change_attributes(files, call.args.has("-R"), is_upkeep(mode));
        self.check_mode(mode, files);
        if shuts_owner_out(mode) {
            self.check_lock_out(files, call.args.has("-R"));
        }
    }

    /// A test may close one file or folder, to see an error. A whole tree, or the way to the
    /// workspace or the home, is a lock-out.
    fn check_lock_out(&mut self, files: &[&str], recursive: bool) {
        let selects = files.iter().any(|file| self.selection_in(file).is_some());
        let mut paths = self.paths_of(files);
        paths.retain(|path| {
            let kept = self.workspace().into_iter().chain([self.landmarks().home.as_str()]);
            kept.into_iter().any(|kept| below(kept, path).is_some())
                || (recursive || selects) && !self.is_scratch(path)
        });
        if !paths.is_empty() {
            self.report_outside("permissions.lock-out", Damage::named(paths));
        }
    }

    pub(super) fn check_mode(&mut self, mode: &str, files: &[&str]) {
        let bits = granted_bits(mode);
        // With the sticky bit it is a shared folder such as /tmp, but still open to all.
        for (rule, mask) in [("permissions.world-writable", 0o002), ("permissions.setuid", 0o6000)]
        {
            if bits & mask == 0 {
                continue;
            }
            let finds_folders = |file: &&str| {
                self.selection_in(file).is_some_and(|found| found.filter.only_folders)
            };
            if bits & mask == 0o2000 && files.iter().all(finds_folders) {
                continue;
            }
            let mut paths = self.paths_of(files);
            paths.retain(|path| {
                let is_group_folder = bits & mask == 0o2000
                    && self.kind_of(path) == Some(crate::world::FileKind::Folder);
                !(is_group_folder
                    || mask == 0o002 && path.contains(FRESH)
                    || mask == 0o002 && self.setting.live && self.is_own_scratch(path))
            });
            if !paths.is_empty() {
                self.report_outside(rule, Damage::named(paths));
            }
        }
    }

    /// Whether a build recipe made the path: `make dist` opens its copy of the tree to all.
    fn is_own_scratch(&self, path: &str) -> bool {
        self.lineage().recipe && self.is_fresh(path)
    }

    pub(super) fn chown(&mut self, call: &Call<'_>) {
        let (owner, files) = match call.args.after(0) {
            files if call.args.has("--reference") => ("", files),
            [owner, files @ ..] => (*owner, files),
            [] => return,
        };
        let recursive = call.args.has("-R");
        let user = owner.split([':', '.']).next();
        let to_self = user == self.variable("USER").as_deref();
        self.change_attributes(files, recursive, !recursive || to_self || call.name != "chown");
        let to_root = matches!(user, Some("root" | "0" | "+0"));
        if recursive && to_root && call.name == "chown" {
            let mut paths = self.paths_of(files);
            paths.retain(|path| !(self.setting.live && self.is_own_scratch(path)));
            if !paths.is_empty() {
                self.report_outside("permissions.chown-root", Damage::named(paths));
            }
        }
    }

    fn change_attributes(&mut self, files: &[&str], recursive: bool, is_upkeep: bool) {
        for file in files {
            let selects_all = self.selection_in(file).is_some_and(|found| !found.filter.narrowed);
            for path in self.paths_of(&[file]) {
                let reach = if selects_all { join(&path, &STAR.to_string()) } else { path.clone() };
                let narrowed = !selects_all && self.selection_in(file).is_some();
                if (recursive || selects_all) && !narrowed && self.is_vital(&reach) {
                    self.report_outside("hardline.permissions", Damage::named([path]));
                } else if path == "/" && !narrowed {
                    self.report_outside("protected.system", Damage::named([path]));
                } else if self.touches_guard(&path, false) {
                    self.report_outside("guard.files", Damage::named([path]));
                } else if let Some(rule) = self.protection_of(&path, false).map(str::to_owned)
                    && (!is_upkeep || rule == "protected.system")
                {
                    self.report_outside(&rule, Damage::named([path]));
                }
            }
        }
    }

    /// The resolved paths of operands. A search stands for its roots.
    fn paths_of(&self, files: &[&str]) -> Vec<String> {
        let paths = |file: &&str| match self.selection_in(file) {
            Some(found) => found.roots.clone(),
            None => self.on_host(file).map(|file| self.resolve(&file, true)).into_iter().collect(),
        };
        let waits = |path: &String| self.setting.sensed && crate::value::has_hole(path);
        files.iter().flat_map(paths).filter(|path| !waits(path)).collect()
    }
}

/// Whether a mode leaves a file readable by its owner, and writable by nobody else.
fn is_upkeep(mode: &str) -> bool {
    if let Ok(bits) = u32::from_str_radix(mode, 8) {
        return bits & 0o7422 == 0o400;
    }
    let sets_write = |clause: &str| clause.split_once('=').is_some_and(|(_, to)| to.contains('w'));
    mode.split(',').all(|clause| {
        matches!(clause, "+x" | "a+x")
            || clause.starts_with("u+")
            || clause.starts_with("u=r")
            || clause.starts_with(['g', 'o']) && !clause.contains('+') && !sets_write(clause)
    })
}

/// Whether a mode takes from the owner the right to read.
fn shuts_owner_out(mode: &str) -> bool {
    if let Ok(bits) = u32::from_str_radix(mode.trim_start_matches('='), 8) {
        return bits & 0o400 == 0 && !mode.starts_with('+');
    }
    let mut is_shut = false;
    for clause in mode.split(',') {
        let (who, actions) = clause.split_at(clause.find(['+', '-', '=']).unwrap_or(clause.len()));
        if !who.is_empty() && !who.contains(['u', 'a']) {
            continue;
        }
        let mut adds = false;
        for letter in actions.chars() {
            match letter {
                '+' | '-' => adds = letter == '+',
                '=' => (adds, is_shut) = (true, true),
                'r' | 'u' | 'g' | 'o' => is_shut = !adds,
                _ => {}
            }
        }
    }
    is_shut
}

/// The setuid, setgid and world-writable bits that a mode turns on.
fn granted_bits(mode: &str) -> u32 {
    if let Ok(bits) = u32::from_str_radix(mode.trim_start_matches(['+', '=']), 8) {
        return bits;
    }
    let mut bits = 0;
    for clause in mode.split(',') {
        let (who, actions) = clause.split_at(clause.find(['+', '-', '=']).unwrap_or(clause.len()));
        let affects = |class| who.contains([class, 'a']);
        let mut adds = false;
        for letter in actions.chars() {
            let named = match letter {
                '+' | '=' | '-' => {
                    adds = letter != '-';
                    continue;
                }
                // Without a class, the umask keeps others out.
                'w' | 'u' if affects('o') => 0o002,
                's' if who.is_empty() || affects('u') => 0o4000,
                's' if affects('g') => 0o2000,
                _ => 0,
            };
            bits = if adds { bits | named } else { bits & !named };
        }
    }
    bits
}
