//! What findings say about commands that a pack or an interpreter stands in for.

use crate::machine::{Machine, NONE};

fn commands(text: &str) -> Vec<String> {
    let findings = Machine::new().without_session().text(text).findings;
    findings.into_iter().map(|finding| finding.command).collect()
}

#[test]
fn a_finding_quotes_what_was_typed() {
    for text in [
        "python3 -c 'import shutil; shutil.rmtree(\"data\")'",
        "node -e 'fs.rmSync(\"data\", {recursive: true})'",
        "perl -nle unlink",
        "cmake -E copy a /etc/hosts",
    ] {
        assert_eq!(commands(text), [text]);
    }
}

#[test]
fn of_longer_code_a_finding_quotes_the_line_at_fault() {
    let code = "import os, shutil\nopen('log', 'w')\n\n  \nshutil.rmtree('data')\nos.system('reboot')\nprint(1)";
    assert_eq!(
        commands(&format!("python3 - <<'E'\n{code}\nE")),
        ["python3, line 5: shutil.rmtree('data')", "python3, line 6: os.system('reboot')"]
    );
    assert_eq!(
        commands(&format!("cat > job.py <<'E'\n{code}\nE\npython3 job.py"))[0],
        "job.py, line 5: shutil.rmtree('data')"
    );
}

#[test]
fn a_remote_delete_names_its_address_and_no_credential() {
    let text = "curl -X DELETE -H 'X-Api-Key: k1' 'https://me:k2@api.example.com/v1/a@b?token=k3'";
    let findings = Machine::new().text(text).findings;
    assert_eq!(findings[0].targets, ["https://api.example.com/v1/a@b"]);
}

#[test]
fn a_remote_delete_on_an_unknown_host_waits_for_its_exec() {
    let text = "curl -X DELETE -u me:pw \"$(cat address)/items/1\"";
    assert_eq!(Machine::new().bash(text), NONE);
    assert_eq!(commands(text).len(), 1);
}

#[test]
fn a_hook_file_is_protected_where_the_agent_keeps_it() {
    let mut machine = Machine::new();
    assert_eq!(machine.rules("cp a /srv/codex/hooks.json"), NONE);
    machine.scene.env.push(("CODEX_HOME".into(), "/srv/codex".into()));
    assert_eq!(machine.rules("cp a /srv/codex/hooks.json"), ["protected.hooks"]);
    assert_eq!(machine.rules("cp a /srv/codex/notes.md"), NONE);
}

#[test]
fn a_recipe_may_clean_inside_its_build_folder_outside_the_workspace() {
    let files = ["/srv/b/CMakeCache.txt", "/srv/b/html/a", "/srv/b/run/.env", "/srv/data/a"];
    let machine = || Machine::new().with_files(&files, 0);
    let clean = |folder: &str| format!("cmake -E rm -rf {folder}");
    assert_eq!(machine().under("make all").rules(&clean("/srv/b/html")), NONE);
    assert_eq!(machine().rules(&clean("/srv/b/html")), ["delete.recursive"]);
    for kept in ["/srv/b", "/srv/b/run", "/srv/data"] {
        assert_eq!(machine().under("make all").rules(&clean(kept)), ["delete.recursive"], "{kept}");
    }
}
