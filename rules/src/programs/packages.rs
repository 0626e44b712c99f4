//! Which packages a system cannot do without.

use crate::eval::Damage;
use crate::pack::builtin::lists::ESSENTIAL_PACKAGES;
use crate::{glob, value};

/// The essential ones among the packages that a command removes.
pub(super) fn essential(packages: &[&str]) -> Option<Damage> {
    let targets: Vec<&str> = packages.iter().copied().filter(|it| is_essential(it)).collect();
    (!targets.is_empty()).then(|| Damage::named(targets))
}

fn is_essential(package: &str) -> bool {
    // An architecture, a version or a release may follow the name.
    let name = package.split([':', '=', '/']).next().unwrap_or_default();
    let name = [".x86_64", ".aarch64", ".noarch"]
        .iter()
        .find_map(|architecture| name.strip_suffix(architecture))
        .unwrap_or(name);
    if name.chars().all(value::is_hole) {
        return false;
    }
    // apt takes a regular expression as well as a glob.
    let wanted = value::unglobbed(name).replace(".*", "*");
    let wanted = wanted.strip_prefix('^').map_or(wanted.clone(), |start| format!("{start}*"));
    let wanted = wanted.replace("$*", "");
    ESSENTIAL_PACKAGES
        .iter()
        .any(|listed| glob::matches(listed, &wanted) || glob::matches(&wanted, listed))
}
