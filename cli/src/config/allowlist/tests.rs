use std::path::Path;

use hermes_shim_rules::{Finding, Verdict};

use super::{Allowlist, AllowlistEntry};

fn deletion(targets: &[&str]) -> Finding {
    Finding {
        rule: "fs.recursive-delete".into(),
        verdict: Verdict::Ask,
        description: String::new(),
        alternative: String::new(),
        targets: targets.iter().map(ToString::to_string).collect(),
        program: "rm".into(),
        command: "rm -r data".into(),
        place: None,
        span: None,
        stakes: Vec::new(),
    }
}

fn covers(entry: &str, finding: &Finding, command: &str) -> bool {
    Allowlist(vec![entry.parse().unwrap()]).covers(finding, command, None).is_some()
}

#[test]
fn an_always_entry_covers_its_rule_targets_and_workspace_only() {
    let workspace = Some(Path::new("/w"));
    let entry = AllowlistEntry::for_finding(&deletion(&["/w/b, *", "/w/a"]), workspace);
    let text = r#"{rule: fs.recursive-delete, targets: [/w/a, "/w/b, *"], workspace: /w}"#;
    assert_eq!(entry.to_string(), text);
    assert_eq!(text.parse(), Ok(entry.clone()));
    assert!(!entry.is_broad());
    assert!(entry.covers(&deletion(&["/w/a"]), "x; y", workspace));
    for targets in [&["/w/a", "/w/c"][..], &["/w/b, x"], &["/w"], &[]] {
        assert!(!entry.covers(&deletion(targets), "", workspace), "{targets:?}");
    }
    assert!(!entry.covers(&deletion(&["/w/a"]), "", Some(Path::new("/other"))));
    assert!(!entry.covers(&deletion(&["/w/a"]), "", None));
    assert!(!entry.covers(&Finding { rule: "other".into(), ..deletion(&["/w/a"]) }, "", workspace));
}

#[test]
fn without_targets_or_a_workspace_an_always_entry_stays_narrow() {
    let entry = AllowlistEntry::for_finding(&deletion(&[]), None);
    assert!(entry.covers(&deletion(&[]), "", None));
    assert!(!entry.covers(&deletion(&[]), "", Some(Path::new("/w"))));
    assert!(!entry.covers(&Finding { command: "rm -r other".into(), ..deletion(&[]) }, "", None));
}

#[test]
fn commands_and_globs_never_cover_a_compound_command() {
    let finding = deletion(&["/w/data"]);
    for entry in ["rm -r data", "rm -r d*", "rm -[rR] **a"] {
        assert!(covers(entry, &finding, "rm -r data"));
        assert!(covers(entry, &finding, "sh -c 'rm -r data'"));
        for compound in ["rm -r data; ls", "rm -r d$(x)a", "sh -c 'ls && rm -r data'"] {
            assert!(!covers(entry, &finding, compound), "{entry} on {compound}");
        }
    }
    assert!(!covers("rm -r dat", &finding, "rm -r data"));
    let sql = Finding { command: "psql -c 'DROP TABLE t;'".into(), ..finding };
    assert!(covers("psql -c *", &sql, &sql.command));
}

#[test]
fn broad_entries_cover_all_but_a_block() {
    let finding = deletion(&["/w/data"]);
    let hardline = Finding { verdict: Verdict::Block, ..finding.clone() };
    for entry in ["rm", "rm *", "*", "fs.recursive-delete", "{rule: fs.recursive-delete}"] {
        assert!(entry.parse::<AllowlistEntry>().unwrap().is_broad(), "{entry}");
        assert!(covers(entry, &finding, "rm -r data"), "{entry}");
        assert!(!covers(entry, &hardline, "rm -r data"), "{entry}");
    }
    assert!(!covers("git", &finding, "git status; rm -r data"));
}
