//! What each answer to a request would cover, in words. [`super::grants`] makes it so.

use std::collections::BTreeMap;
use std::path::Path;

use hermes_shim_rules::Finding;

use super::showing::distinct;
use crate::base::text::list_some;
use crate::config::allowlist::AllowlistEntry;
use crate::protocol::approval::Covers;

const TARGETS_NAMED: usize = 3;

/// `entries` are those that `always` would save.
pub fn covers(
    findings: &[Finding],
    entries: &[AllowlistEntry],
    workspace: Option<&Path>,
) -> Covers {
    let rules = distinct(findings.iter().map(|finding| finding.rule.as_str()));
    let of_rule = |rule: &&str| {
        let own = findings.iter().filter(|it| it.rule == *rule);
        let mut by_place: BTreeMap<Option<&str>, Vec<&Finding>> = BTreeMap::new();
        for finding in own {
            by_place.entry(finding.place.as_deref()).or_default().push(finding);
        }
        let mut reaches = Vec::new();
        for (place, findings) in by_place {
            let at = place.map(|place| format!(" at {place}")).unwrap_or_default();
            reaches.push(session_reach(&findings, workspace) + &at);
        }
        format!("the rule {rule} {}", reaches.join(", and "))
    };
    Covers {
        session: rules.iter().map(of_rule).collect(),
        always: entries.iter().map(AllowlistEntry::in_words).collect(),
    }
}

fn session_reach(findings: &[&Finding], workspace: Option<&Path>) -> String {
    // A rule about services or databases is never within a workspace.
    let is_about_files = findings.iter().any(|finding| {
        workspace.is_some_and(|workspace| finding.is_within(workspace))
            || finding.targets.iter().any(|target| target.starts_with('/'))
    });
    let workspace = workspace.filter(|_| is_about_files);
    let beyond = findings.iter().filter(|it| !workspace.is_some_and(|root| it.is_within(root)));
    let (named, unnamed): (Vec<&&Finding>, Vec<_>) = beyond.partition(|it| !it.targets.is_empty());
    let targets = named.iter().flat_map(|finding| &finding.targets).map(String::as_str);
    let targets = distinct(
        targets.filter(|it| !workspace.is_some_and(|root| Path::new(it).starts_with(root))),
    );
    let parts = [
        workspace.map(|workspace| format!("on anything in {}", workspace.display())),
        (!targets.is_empty()).then(|| format!("on {}", list_some(&targets, TARGETS_NAMED))),
        (!unnamed.is_empty()).then(|| "for any command that names no target".into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", and ")
}

#[cfg(test)]
mod tests {
    use hermes_shim_rules::{Judge, Policy};

    use super::*;

    fn session(rule: &str, targets: &[&str], workspace: Option<&str>) -> String {
        let targets = targets.iter().map(ToString::to_string).collect();
        let finding = Judge::new(Policy::default()).finding(rule, targets, "", "");
        let words = covers(&[finding], &[], workspace.map(Path::new)).session.remove(0);
        words.strip_prefix(&format!("the rule {rule} ")).unwrap().to_owned()
    }

    #[test]
    fn a_session_s_grant_names_the_workspace_and_the_targets_beyond_it() {
        let delete = |targets, workspace| session("delete.recursive", targets, workspace);
        assert_eq!(delete(&["/p/a"], Some("/p")), "on anything in /p");
        assert_eq!(delete(&["/p/a", "/q"], Some("/p")), "on anything in /p, and on /q");
        assert_eq!(delete(&["/a", "/b", "/c", "/d", "/e"], None), "on /a, /b, /c and 2 more");
        assert_eq!(delete(&["host:/a"], Some("/p")), "on host:/a");
        assert_eq!(delete(&[], Some("/p")), "for any command that names no target");
    }
}
