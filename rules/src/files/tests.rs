use std::path::Path;

use super::{Habits, Place, Places};

fn places(exclude: &[&str]) -> Places {
    let exclude: Vec<String> = exclude.iter().map(|&glob| glob.into()).collect();
    let (home, workspace) = (Path::new("/tmp/h"), Path::new("/tmp/h/build/app"));
    Places::new(home, &home.join(".hermes"), Some(workspace), &["/scratch".into()], &exclude)
}

#[test]
fn temp_folders_and_caches_are_unsaved_but_not_a_home_in_one() {
    let places = places(&[]);
    for path in ["/tmp/x", "/scratch/x", "/tmp/h/.cache/pip/a", "/tmp/h/a/__pycache__/m.pyc"] {
        assert_eq!(places.of(Path::new(path)), Place::Unsaved, "{path}");
    }
    for path in
        ["/tmp/h/notes", "/tmp/h/build/app/tmp/x", "/tmp/h/build/app/.hidden/x", "/etc/hosts"]
    {
        assert_eq!(places.of(Path::new(path)), Place::Saved, "{path}");
    }
}

#[test]
fn output_is_named_by_its_outermost_folder_and_holds_no_env_or_database() {
    let (places, target) = (places(&[]), Path::new("/tmp/h/build/app/target"));
    assert_eq!(places.of(&target.join("debug/build/a.o")), Place::Output(target));
    for name in [".env", "data/app.db-wal", "clone/.git/HEAD"] {
        assert_eq!(places.of(&target.join(name)), Place::Saved, "{name}");
    }
}

#[test]
fn a_glob_excludes_by_name_from_the_workspace_or_whole() {
    let places = places(&["*.log", "data/raw/", "~/Videos", "**/big"]);
    for path in ["/srv/a.log", "/tmp/h/build/app/data/raw/x", "/tmp/h/Videos/a", "/srv/big/x"] {
        assert_eq!(places.of(Path::new(path)), Place::Unsaved, "{path}");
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
    let claude = Habits::of(&["/usr/bin/claude".into()], &[]);
    let transcript = home.join(".claude/projects/p/1.jsonl");
    assert!(claude.is_housekeeping(&places, &transcript));
    assert!(!claude.is_housekeeping(&places, &home.join(".claude/projects/p/memory/a.md")));
    assert!(!Habits::of(&["rm".into()], &["claude".into()]).is_housekeeping(&places, &transcript));
    assert!(!claude.owns(&places, &home.join(".bashrc")));
}

#[test]
fn an_agents_folder_is_known_where_a_variable_has_moved_it() {
    let locate = |variable: &str, usual: &Path| {
        if variable == "CODEX_HOME" { "/srv/codex".into() } else { usual.into() }
    };
    let (places, codex) =
        (places(&[]).with_moved_folders(locate), Habits::of(&["codex".into()], &[]));
    assert!(codex.owns(&places, Path::new("/srv/codex/auth.json")));
    assert!(codex.is_housekeeping(&places, Path::new("/srv/codex/sessions/1.jsonl")));
    assert!(!codex.is_housekeeping(&places, Path::new("/srv/codex/AGENTS.md")));
}

#[test]
fn scaffolding_is_any_folder_below_a_pattern_but_only_a_file_that_one_names() {
    let (places, hermes) = (places(&[]), Habits::of(&["hermes".into()], &[]));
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
