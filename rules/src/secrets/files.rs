//! Secret files, known by their paths.

use std::path::{Path, PathBuf};

use super::contents;
use crate::eval::Eval;
use crate::pack::builtin::{self, lists};
use crate::paths::{Homes, basename, is_listed, parent};
use crate::world::World;
use crate::{glob, value};

/// A folder with more names than this is not searched for a store's wildcard.
const LARGEST_FOLDER: usize = 10_000;
const LARGEST_TEXT: usize = 1 << 20;

/// Whether an absolute path is, or lies in, a credential store, a `.env` or what may be a private
/// key, so that its contents should not be shown. It goes by names alone, and looks at no file.
pub fn is_secret_file(path: &Path, home: &Path, hermes_home: &Path) -> bool {
    let [path, user, hermes] = [path, home, hermes_home].map(value::import_os);
    Homes { user: &user, hermes: &hermes }.holds_secret(&path)
        || is_listed(lists::POSSIBLE_KEYS, basename(&path))
}

/// The outermost files and folders that hold the credentials of the system and of this home.
pub fn credential_stores(home: &Path, world: &dyn World) -> Vec<PathBuf> {
    let mut stores = Vec::new();
    for &pattern in logins().iter().chain(lists::PRIVATE_STORES) {
        let path = pattern.strip_prefix("~/").map_or(pattern.into(), |inner| home.join(inner));
        let wanted = basename(pattern);
        let Some(folder) = path.parent().filter(|_| glob::has_wildcard(wanted)) else {
            stores.push(path);
            continue;
        };
        let names = world.list(folder, LARGEST_FOLDER).into_iter().flatten();
        let matches = names.filter(|name| glob::matches(wanted, &name.to_string_lossy()));
        stores.extend(matches.map(|name| folder.join(name)));
    }
    stores.sort();
    stores.dedup_by(|inner, outer| inner.starts_with(outer));
    stores
}

/// The credential files that may not be written either.
pub(super) fn logins() -> &'static [&'static str] {
    let rule = builtin::PROTECTED.iter().find(|(id, _)| *id == "protected.credentials");
    rule.map_or(&[], |(_, paths)| paths)
}

impl Eval<'_> {
    /// Whether a file is a private key, by its name or, where that leaves doubt, its contents.
    pub fn is_private_key(&self, path: &str) -> bool {
        let name = basename(path);
        is_listed(lists::PRIVATE_KEYS, name)
            || is_listed(lists::POSSIBLE_KEYS, name)
                && self.text_of(path).is_some_and(|text| contents::private_key_in(&text).is_some())
    }

    /// What a file on this machine holds, if it is small enough to search.
    pub(super) fn text_of(&self, path: &str) -> Option<String> {
        let may_look = value::is_exact(path) && self.budget.look(10);
        let bytes = may_look.then(|| self.world.read(&value::to_path(path), LARGEST_TEXT))??;
        self.budget.look(bytes.len() / 256);
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Whether a name is that of a `.env` with real values.
pub(crate) fn is_env_name(name: &str) -> bool {
    is_listed(lists::ENV_FILES, name) && !is_listed(lists::PUBLIC_FILES, name)
}

impl Homes<'_> {
    pub(crate) fn holds_secret(self, path: &str) -> bool {
        let name = basename(path);
        let by_name =
            || [lists::ENV_FILES, lists::PRIVATE_KEYS].iter().any(|list| is_listed(list, name));
        let in_env_folder = || is_listed(lists::ENV_FILES, basename(parent(path)));
        let by_place = || {
            let places = [logins(), lists::PRIVATE_STORES, lists::SECRET_FILES];
            places.iter().any(|list| self.is_among(path, list))
        };
        !is_listed(lists::PUBLIC_FILES, name) && (by_name() || in_env_folder() || by_place())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_files_are_known_by_place_and_by_name() {
        let is_secret =
            |path: &str| is_secret_file(Path::new(path), Path::new("/h"), Path::new("/agent"));
        for path in [
            "/h/.ssh/work",
            "/home/ann/.config/glab-cli/config.yml",
            "/h/.mozilla/firefox/x/logins.json",
            "/agent/auth.json",
            "/p/.env.local",
            "/p/certs/server.key",
            "/etc/shadow",
        ] {
            assert!(is_secret(path), "{path}");
        }
        for path in ["/h/.ssh/work.pub", "/p/.env.example", "/p/.env/bin/activate", "/p/main.rs"] {
            assert!(!is_secret(path), "{path}");
        }
    }
}
