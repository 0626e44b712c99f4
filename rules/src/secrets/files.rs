//! Secret files, known by their paths.

use std::path::{Path, PathBuf};

use crate::pack::builtin::{self, lists};
use crate::paths::{Homes, basename, is_listed};
use crate::world::World;
use crate::{glob, value};

/// A folder with more names than this is not searched for a store's wildcard.
const LARGEST_FOLDER: usize = 10_000;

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
fn logins() -> &'static [&'static str] {
    let rule = builtin::PROTECTED.iter().find(|(id, _)| *id == "protected.credentials");
    rule.map_or(&[], |(_, paths)| paths)
}

impl Homes<'_> {
    pub(crate) fn holds_secret(self, path: &str) -> bool {
        let name = basename(path);
        let by_name =
            || [lists::ENV_FILES, lists::PRIVATE_KEYS].iter().any(|list| is_listed(list, name));
        let by_place = || {
            let places = [logins(), lists::PRIVATE_STORES, lists::SECRET_FILES];
            places.iter().any(|list| self.is_among(path, list))
        };
        !is_listed(lists::PUBLIC_FILES, name) && (by_name() || by_place())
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
