//! Requests that act on a remote service with the user's credentials.

use crate::eval::{Call, Damage};
use crate::{net, value};

/// Stands for a hole in a URL.
const UNRESOLVED: &str = "unresolved-value";

/// The addresses on other machines to which the command logs in. With `can_wait`, a host that is
/// not known yet is left for the exec.
pub(super) fn remote_login(call: &Call<'_>, can_wait: bool) -> Option<Damage> {
    let mut logins = call.entries.iter().flat_map(|(entry, _)| &entry.logs_in);
    logins.find(|pattern| call.args.matches(pattern, &Vec::new).is_some())?;
    let is_remote = |address: &&str| {
        net::hosts(&value::export(address, UNRESOLVED), true).iter().any(|host| {
            if host.to_string().contains(UNRESOLVED) { !can_wait } else { !host.is_local() }
        })
    };
    let addresses = call.select(|entry| &entry.hosts).into_iter().filter(is_remote);
    let targets: Vec<String> = addresses.map(without_credentials).collect();
    (!targets.is_empty()).then(|| Damage::named(targets))
}

/// A target is shown, logged and saved, so it keeps neither a login nor a query.
fn without_credentials(address: &str) -> String {
    let address = address.split(['?', value::ANY_ONE]).next().unwrap_or_default();
    let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + 3));
    let authority = rest.split('/').next().unwrap_or_default();
    [scheme, &rest[authority.rfind('@').map_or(0, |at| at + 1)..]].concat()
}
