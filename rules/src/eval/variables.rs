//! Shell variables, with a journal so that a subshell or a branch can be undone cheaply.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::{Eval, Origin};
use crate::paths::LONGEST_PATH;
use crate::value::{self, NUMBER, OWN_PID, PARENT_PID, UNKNOWN};

/// The working directory and the arguments are kept as variables, under names that no text can set.
const CWD: &str = " cwd";
pub(super) const ARGUMENTS: &str = " arguments";
/// A variable with more possible values than this is unknown.
const MAX_ALTERNATIVES: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Variable {
    /// One for a string, any number for an array.
    pub items: Rc<[String]>,
    pub exported: bool,
    /// How many shells deep it was set. A deeper shell sees it only if it is exported.
    shell: u32,
}

/// The variables that a branch has set.
pub(super) type Changes = BTreeMap<String, Option<Variable>>;

#[derive(Default)]
pub(crate) struct Variables {
    all: HashMap<String, Variable>,
    /// Each change, with the value that it replaced.
    journal: Vec<(String, Option<Variable>)>,
    /// For each function in progress, what its `local`s have hidden.
    pub(super) hidden: Vec<Vec<(String, Option<Variable>)>>,
}

impl Variables {
    pub(super) fn get(&self, name: &str) -> Option<&Variable> {
        self.all.get(name)
    }

    pub(super) fn put(&mut self, name: &str, variable: Option<Variable>) {
        let old = self.replace(name.to_owned(), variable);
        self.journal.push((name.to_owned(), old));
    }

    fn replace(&mut self, name: String, variable: Option<Variable>) -> Option<Variable> {
        match variable {
            Some(variable) => self.all.insert(name, variable),
            None => self.all.remove(&name),
        }
    }

    /// Undoes all since the journal had `length` entries, and returns what was set.
    fn undo(&mut self, length: usize) -> Changes {
        let mut changes = Changes::new();
        for (name, old) in self.journal.split_off(length).into_iter().rev() {
            let new = self.replace(name.clone(), old);
            changes.entry(name).or_insert(new);
        }
        changes
    }
}

impl Eval<'_> {
    /// A variable's items, if it is known to be set.
    pub fn items(&self, name: &str) -> Option<Rc<[String]>> {
        let visible =
            |variable: &&Variable| variable.exported || variable.shell == self.setting.shells;
        if let Some(variable) = self.variables.get(name).filter(visible) {
            return Some(variable.items.clone());
        }
        let is_local = self.setting.remote.is_none() && self.setting.container.is_none();
        let inherited = || self.scene.variable(name).filter(|_| is_local).map(value::import_os);
        let text = match name {
            "PWD" => self.cwd(),
            "$" | "BASHPID" => OWN_PID.into(),
            "PPID" => PARENT_PID.into(),
            "!" | "?" | "#" | "RANDOM" | "UID" | "EUID" | "SECONDS" | "LINENO" => NUMBER.into(),
            "HOME" => inherited().unwrap_or_else(|| value::import_os(&self.scene.home)),
            "HERMES_HOME" => {
                inherited().unwrap_or_else(|| value::import_os(&self.scene.hermes_home))
            }
            "USER" | "LOGNAME" => {
                inherited().or_else(|| self.scene.home.file_name().map(value::import_os))?
            }
            "IFS" => " \t\n".to_owned(),
            "SHELL" | "BASH" => inherited().unwrap_or_else(|| "/bin/sh".to_owned()),
            _ => inherited()?,
        };
        Some([text].into())
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        Some(self.items(name)?.first().cloned().unwrap_or_default())
    }

    pub fn set_items(&mut self, name: &str, items: Vec<String>, export: bool) {
        let exported = export
            || self.variables.get(name).is_some_and(|old| old.exported)
            || self.scene.variable(name).is_some();
        let variable = Variable { items: items.into(), exported, shell: self.setting.shells };
        self.variables.put(name, Some(variable));
    }

    pub fn set(&mut self, name: &str, text: String) {
        self.set_items(name, vec![text], false);
    }

    pub fn export(&mut self, name: &str, text: String) {
        self.set_items(name, vec![text], true);
    }

    /// Sets `$0`, `$1` and so on.
    pub fn set_arguments(&mut self, arguments: Vec<String>) {
        self.set_items(ARGUMENTS, arguments, false);
    }

    pub fn cwd(&self) -> String {
        let set = self.variables.get(CWD).and_then(|variable| variable.items.first().cloned());
        set.unwrap_or_else(|| value::import_os(&self.scene.cwd))
    }

    pub fn set_cwd(&mut self, folder: String) {
        self.export(CWD, if folder.len() > LONGEST_PATH { UNKNOWN.into() } else { folder });
    }

    /// Runs `work` in a process of its own, so that its assignments and `cd` end with it.
    pub fn isolated<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.tentatively(work).0
    }

    /// Runs `work`, undoes its assignments, and returns them.
    pub(super) fn tentatively<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Changes) {
        let length = self.variables.journal.len();
        let result = work(self);
        (result, self.variables.undo(length))
    }

    /// Gives each variable the values that it has after any one of these branches.
    pub(super) fn merge(&mut self, branches: &[Changes]) {
        let mut by_name: BTreeMap<&String, Vec<&Option<Variable>>> = BTreeMap::new();
        for (name, variable) in branches.iter().flatten() {
            by_name.entry(name).or_default().push(variable);
        }
        for (name, set) in by_name {
            let Some(mut merged) = set.iter().rev().find_map(|&variable| variable.clone()) else {
                continue;
            };
            let old = if name == CWD { Some([self.cwd()].into()) } else { self.items(name) };
            let kept = old.filter(|_| set.len() < branches.len());
            let all: Vec<_> =
                set.iter().copied().flatten().map(|v| v.items.clone()).chain(kept).collect();
            let length = all.iter().map(|items| items.len()).max().unwrap_or(0);
            if !self.budget.spend(length * all.len() * super::limits::WORD_COST) {
                return;
            }
            let nth =
                |index| all.iter().filter_map(move |items| items.get(index)).cloned().collect();
            merged.items = (0..length).map(|index| self.either(nth(index))).collect();
            self.variables.put(name, Some(merged));
        }
    }

    /// A value that is one of these.
    pub fn either(&mut self, values: Vec<String>) -> String {
        let mut flat = Vec::new();
        for value in values {
            match value.parse().ok().and_then(|mark| self.origin(mark)) {
                Some(Origin::Either(inner)) => flat.extend(inner.iter().cloned()),
                _ => flat.push(value),
            }
        }
        self.budget.spend(flat.iter().map(String::len).sum());
        flat.sort_unstable();
        flat.dedup();
        match flat.len() {
            0 | 1 => flat.pop().unwrap_or_default(),
            2..=MAX_ALTERNATIVES => self.hole(Origin::Either(flat.into())),
            _ => UNKNOWN.into(),
        }
    }

    /// Runs `work` on each way to settle the alternatives in these words and in the directory.
    pub fn for_each_reading(
        &mut self,
        words: Vec<String>,
        work: &mut dyn FnMut(&mut Self, &[String]) -> String,
    ) -> String {
        if self.origins.is_empty() {
            return work(self, &words);
        }
        let mut pending = vec![(self.cwd(), words)];
        let mut outputs = Vec::new();
        let mut branches = Vec::new();
        let mut readings = 1;
        while let Some((cwd, words)) = pending.pop() {
            let open = words.iter().chain([&cwd]).filter(|word| value::has_marks(word));
            let choice =
                open.flat_map(|word| word.chars()).find_map(|mark| match self.origin(mark) {
                    Some(Origin::Either(values)) => Some((mark, values.clone())),
                    _ => None,
                });
            let Some((mark, mut values)) = choice else {
                if readings == 1 && pending.is_empty() && cwd == self.cwd() {
                    return work(self, &words);
                }
                let (output, changes) = self.tentatively(|eval| {
                    eval.set_cwd(cwd);
                    eval.within(|setting| setting.uncertain = true, |eval| work(eval, &words))
                });
                outputs.push(output);
                branches.push(changes);
                continue;
            };
            readings += values.len() - 1;
            if readings > 2 * MAX_ALTERNATIVES {
                values = [UNKNOWN.to_string()].into();
            }
            let size: usize = words.iter().map(|word| word.len() + super::limits::WORD_COST).sum();
            let marks = words.iter().map(|word| word.matches(mark).count()).sum::<usize>();
            for value in values.iter() {
                if !self.budget.spend(size + marks * value.len()) {
                    return String::new();
                }
                let settle = |word: &String| word.replace(mark, value);
                pending.push((settle(&cwd), words.iter().map(settle).collect()));
            }
        }
        self.merge(&branches);
        self.status = None;
        outputs.concat()
    }
}
