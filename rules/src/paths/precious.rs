//! The single files whose loss is worth a question: a `.env`, a database or a private key.

use super::{basename, components, is_listed, join, parent};
use crate::eval::{Damage, Eval, Origin};
use crate::finding::Stake;
use crate::pack::builtin::lists;
use crate::secrets::is_env_name;
use crate::value;
use crate::world::FileKind;

/// A larger file is not compared with its copies.
const LARGEST_COMPARED: usize = 4 << 20;

pub(crate) fn is_precious_name(name: &str) -> bool {
    is_env_name(name)
        || [lists::DATABASES, lists::PRIVATE_KEYS, lists::POSSIBLE_KEYS]
            .iter()
            .any(|list| is_listed(list, name))
}

impl Eval<'_> {
    /// Whether a resolved path is such a file of the user's, and the only copy.
    pub(super) fn is_irreplaceable(&self, path: &str) -> bool {
        let name = basename(path);
        let Some(inner) = is_precious_name(name).then(|| self.in_workspace(path)).flatten() else {
            return false;
        };
        self.kind_of(path) == Some(FileKind::File)
            && (!is_listed(lists::POSSIBLE_KEYS, name) || self.is_private_key(path))
            && !is_listed(lists::OUTPUTS, name)
            && !components(parent(&format!("/{inner}")))
                .any(|folder| is_listed(lists::CACHES, folder))
            && !self.is_copied_by_text(path)
            && !self.is_fresh(path)
            && !self.is_empty_or_backed_up(path)
            && !self.is_restorable(path)
    }

    fn bytes_of(&self, path: &str) -> Option<Vec<u8>> {
        self.budget.look(100).then(|| self.world.read(&value::to_path(path), LARGEST_COMPARED))?
    }

    /// A backup lies beside the file, under a longer name such as `.env.bak`.
    fn is_empty_or_backed_up(&self, path: &str) -> bool {
        let Some(bytes) = self.bytes_of(path) else { return false };
        let folder = parent(path);
        let name = basename(path);
        let is_backup = |other: &String| {
            let path = join(folder, other);
            other.starts_with(name)
                && other != name
                && !self.argv_names(other)
                && self.kind_of(&path) == Some(FileKind::File)
                && self.bytes_of(&path).as_ref() == Some(&bytes)
        };
        bytes.is_empty() || self.names_in(folder).is_some_and(|names| names.iter().any(is_backup))
    }

    /// Judges new contents for a file, which come from the file `source` if there is one.
    pub fn replace(&mut self, file: &str, source: Option<&str>) {
        if matches!(file, "" | "-" | "/dev/null") || !value::is_exact(file) {
            return;
        }
        let Some(file) = self.on_host(file) else { return };
        let path = self.resolve(&file, true);
        // `[ -f .env ] || cp .env.example .env` is meant for where there is none.
        if self.setting.uncertain && self.is_tested_by_text(&path) || !self.is_irreplaceable(&path)
        {
            return;
        }
        if !source.is_some_and(|source| self.is_edit_of(source, &path)) {
            let stakes = vec![Stake::Tree(value::to_path(&path))];
            self.report_outside("delete.precious", Damage { targets: vec![path], stakes });
        }
    }

    /// Whether a value was made from the contents of a file.
    pub fn is_made_from(&self, text: &str, file: &str) -> bool {
        self.origins_in(text)
            .any(|origin| matches!(origin, Origin::Secret(from) if *from == self.absolute(file)))
    }

    /// Whether `source` is the file after an edit, as editors and agents' own tools write one.
    fn is_edit_of(&self, source: &str, path: &str) -> bool {
        if is_listed(lists::DRAFTS, basename(source)) {
            return true;
        }
        let source = self.absolute(source);
        if let Some(written) = self.files.get(&source) {
            // The exec will show what the text has put there.
            return self.setting.sensed || self.is_made_from(written, path);
        }
        let Some(new) = value::is_exact(&source).then(|| self.bytes_of(&source)).flatten() else {
            return self.setting.sensed;
        };
        let Some(old) = self.bytes_of(path) else { return false };
        if new == old || !is_env_name(basename(path)) {
            return new == old;
        }
        let old = String::from_utf8_lossy(&old);
        let new = String::from_utf8_lossy(&new);
        let kept: std::collections::HashSet<&str> = new.lines().collect();
        let settings = || old.lines().filter(|line| line.contains('=') && !line.starts_with('#'));
        let lost = settings().filter(|line| !kept.contains(line)).count();
        // A template may differ from the real file in just the one line that matters.
        let is_template = is_listed(lists::PUBLIC_FILES, basename(&source));
        lost == 0 && settings().count() > 0
            || lost == 1
                && settings().count() > 2
                && !is_template
                && self.typed_program().ends_with("mv")
    }
}
