use hermes_shim_rules::Verdict;
use serde_json::json;

use super::*;

fn finding(rule: &str, targets: &[&str]) -> Finding {
    let finding = json!({
        "rule": rule, "verdict": "ask", "description": "", "alternative": "",
        "targets": targets, "program": "", "command": "",
    });
    serde_json::from_value(finding).unwrap()
}

fn delete(target: &str) -> Finding {
    finding("delete.recursive", &[target])
}

/// A made-up process that no real one matches: it started with the machine, and in group 7.
fn process(pid: i32) -> Process {
    let mut process = Process::default();
    (process.id.pid, process.group) = (i32::MAX - pid, 7);
    process
}

/// `ancestry` goes up from the process that asks.
fn takes(grants: &mut Grants, ancestry: &[i32], finding: &Finding) -> bool {
    let ancestry: Vec<_> = ancestry.iter().copied().map(process).collect();
    grants.take_once(Claimant { ancestry: &ancestry, is_orphan: false }, finding)
}

fn granted_once() -> Grants {
    let mut grants = Grants::default();
    grants.grant_once(&process(2), &[delete("/w/data")], false);
    grants
}

#[test]
fn once_covers_the_process_and_its_descendants_only() {
    let mut grants = granted_once();
    let data = delete("/w/data");
    for (ancestry, expected) in
        [(&[2, 1][..], true), (&[4, 3, 2, 1], true), (&[5, 1], false), (&[1], false), (&[], false)]
    {
        assert_eq!(takes(&mut grants, ancestry, &data), expected, "{ancestry:?}");
    }
}

#[test]
fn once_covers_no_other_target_no_other_rule_and_no_block() {
    let mut grants = granted_once();
    for other in [
        delete("/w/other"),
        finding("delete.recursive", &["/w/data", "/w/other"]),
        finding("permissions.world-writable", &["/w/data"]),
        Finding { verdict: Verdict::Block, ..delete("/w/data") },
    ] {
        assert!(!takes(&mut grants, &[2, 1], &other), "{other:?}");
    }
}

#[test]
fn a_reused_pid_inherits_nothing() {
    let mut heir = process(2);
    heir.id.start += 1;
    let claimant = Claimant { ancestry: &[heir], is_orphan: false };
    assert!(!granted_once().take_once(claimant, &delete("/w/data")));
}

#[test]
fn once_covers_a_job_that_the_command_left_behind() {
    let mut grants = granted_once();
    let now = current_tick();
    for (start, group, is_orphan, expected) in
        [(now, 7, true, true), (0, 7, true, false), (now, 8, true, false), (now, 7, false, false)]
    {
        let mut job = process(3);
        (job.id.start, job.group) = (start, group);
        let claimant = Claimant { ancestry: &[job], is_orphan };
        assert_eq!(grants.take_once(claimant, &delete("/w/data")), expected, "{start} {group}");
    }
}

#[test]
fn revoking_keeps_what_a_person_granted() {
    let mut grants = granted_once();
    grants.grant_once(&process(3), &[delete("/w/data")], true);
    assert!(takes(&mut grants, &[3], &delete("/w/data")));
    grants.revoke_automatic();
    assert!(!takes(&mut grants, &[3], &delete("/w/data")));
    assert!(takes(&mut grants, &[2], &delete("/w/data")));
}

#[test]
fn the_grants_of_ended_processes_are_dropped() {
    let mut grants = granted_once();
    let own = Process::current().unwrap();
    grants.grant_once(&process(3), &[], true);
    grants.grant_once(&own, &[], true);
    let kept_after = |grants: &mut Grants, age| {
        for grant in &mut grants.once {
            grant.seen_alive = Instant::now() - age;
        }
        grants.tidied = None;
        grants.tidy();
        grants.once.iter().map(|grant| grant.process).collect::<Vec<_>>()
    };
    assert_eq!(kept_after(&mut grants, Duration::ZERO), [process(2).id, own.id]);
    assert_eq!(kept_after(&mut grants, AFTERLIFE), [own.id]);
}

#[test]
fn a_line_passes_to_the_command_that_carries_it_out() {
    let mut grants = Grants::default();
    let data = delete("/w/data");
    grants.grant_line(process(1).id, std::slice::from_ref(&data));
    assert!(!takes(&mut grants, &[9], &data));
    assert!(takes(&mut grants, &[2, 1], &data));
    assert!(takes(&mut grants, &[3, 2, 1], &data));
    assert!(!takes(&mut grants, &[4, 1], &data));
}

#[test]
fn a_line_lasts_while_only_a_part_has_come_true_and_until_the_next() {
    let mut grants = Grants::default();
    grants.grant_line(process(1).id, &[finding("delete.recursive", &["/w/a", "/w/b"])]);
    assert!(takes(&mut grants, &[2, 1], &delete("/w/a")));
    assert!(takes(&mut grants, &[3, 1], &delete("/w/b")));
    grants.grant_line(process(1).id, &[delete("/w/c")]);
    assert!(!takes(&mut grants, &[4, 1], &delete("/w/b")));
}

#[test]
fn session_covers_the_rule_in_the_workspace_and_elsewhere_the_same_targets() {
    let mut grants = Grants::default();
    let workspace = Some(Path::new("/w"));
    grants.grant_session(&[delete("/elsewhere/data")]);
    for (later, expected) in [
        (delete("/w/any"), true),
        (delete("/elsewhere/data"), true),
        (delete("/elsewhere/other"), false),
        (delete("/w2/any"), false),
        (finding("delete.recursive", &["/w/any", "/elsewhere/other"]), false),
        (finding("delete.shred", &["/w/any"]), false),
    ] {
        assert_eq!(grants.session_covers(&later, workspace), expected, "{later:?}");
    }
    assert!(!grants.session_covers(&delete("/w/any"), None));
}
