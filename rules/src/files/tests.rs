use std::path::Path;

use super::{Place, Places, ProgramPolicy};

fn places(exclude: &[&str]) -> Places {
    let exclude: Vec<String> = exclude.iter().map(|&glob| glob.into()).collect();
    let (home, workspace) = (Path::new("/tmp/h"), Path::new("/tmp/h/build/app"));
    Places::new(home, &home.join(".hermes"), Some(workspace), &["/scratch".into()], &exclude)
}

#[test]
fn temp_folders_and_caches_are_unsaved_but_not_a_home_in_one() {
    let places = places(&[]);
    for path in ["/tmp/x", "/scratch/x", "/tmp/h/.cache/pip/a"] {
        assert_eq!(places.of(Path::new(path)), Place::Temporary, "{path}");
    }
    for path in
        ["/tmp/h/notes", "/tmp/h/build/app/tmp/x", "/tmp/h/build/app/.hidden/x", "/etc/hosts"]
    {
        assert_eq!(places.of(Path::new(path)), Place::Saved, "{path}");
    }
}

#[test]
fn a_glob_excludes_by_name_from_the_workspace_or_whole() {
    let places = places(&["*.log", "data/raw/", "~/Videos", "**/big"]);
    for path in ["/srv/a.log", "/tmp/h/build/app/data/raw/x", "/tmp/h/Videos/a", "/srv/big/x"] {
        assert_eq!(places.of(Path::new(path)), Place::Excluded, "{path}");
    }
    assert_eq!(places.of(Path::new("/srv/data/raw/x")), Place::Saved);
}

#[test]
fn only_a_persons_files_count_outside() {
    let places = places(&["*.jpg"]);
    assert!(places.is_persons_outside(Path::new("/tmp/h/Pictures/a.jpg")));
    for path in [
        "/tmp/h/build/app/a",
        "/tmp/h/.config/a",
        "/tmp/h/env/site-packages/a.py",
        "/usr/share/a",
        "/tmp/a",
    ] {
        assert!(!places.is_persons_outside(Path::new(path)), "{path}");
    }
}

#[test]
fn an_agents_logs_are_its_own_and_its_memory_is_not() {
    let (places, home) = (places(&[]), Path::new("/tmp/h"));
    let claude = ProgramPolicy::of(&["/usr/bin/claude".into()], &[]);
    let transcript = home.join(".claude/projects/p/1.jsonl");
    assert!(claude.is_housekeeping(&places, &transcript));
    assert!(!claude.is_housekeeping(&places, &home.join(".claude/projects/p/memory/a.md")));
    assert!(
        !ProgramPolicy::of(&["rm".into()], &["claude".into()])
            .is_housekeeping(&places, &transcript)
    );
    assert!(!claude.owns(&places, &home.join(".bashrc")));
}

#[test]
fn an_agents_folder_is_known_where_a_variable_has_moved_it() {
    let locate = |variable: &str, usual: &Path| {
        if variable == "CODEX_HOME" { "/srv/codex".into() } else { usual.into() }
    };
    let (places, codex) =
        (places(&[]).with_moved_folders(locate), ProgramPolicy::of(&["codex".into()], &[]));
    assert!(codex.owns(&places, Path::new("/srv/codex/auth.json")));
    assert!(codex.is_housekeeping(&places, Path::new("/srv/codex/sessions/1.jsonl")));
    assert!(!codex.is_housekeeping(&places, Path::new("/srv/codex/AGENTS.md")));
}

#[test]
fn scaffolding_is_any_folder_below_a_pattern_but_only_a_file_that_one_names() {
    let (places, hermes) = (places(&[]), ProgramPolicy::of(&["hermes".into()], &[]));
    let is_it = |name: &str, is_folder| {
        hermes.is_scaffolding(&places, &Path::new("/tmp/h").join(name), is_folder)
    };
    assert!(
        is_it(".hermes", true)
            && is_it(".hermes/memories", true)
            && is_it(".hermes/SOUL.md", false)
    );
    assert!(!is_it(".hermes/memories/MEMORY.md", false) && !is_it("Documents", true));
}

#[test]
fn what_an_agent_writes_in_its_folder_is_folded_unless_it_is_known_to_matter() {
    let places = places(&[]);
    let hermes = ProgramPolicy::of(&["hermes".into()], &[]);
    let is_folded =
        |name: &str| hermes.is_own_state(&places, &Path::new("/tmp/h/.hermes").join(name));
    assert!(
        ["cron/ticker_heartbeat", "never-heard-of.json", "skills/.hub/lock"].map(is_folded)
            == [true; 3]
    );
    assert!(
        ["memories/MEMORY.md", "skills/a/SKILL.md", "config.yaml", "workspace/a"].map(is_folded)
            == [false; 4]
    );
    assert!(
        !ProgramPolicy::default().is_own_state(&places, Path::new("/tmp/h/.hermes/cron/jobs.json"))
    );
}
