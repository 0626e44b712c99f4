//! Scripts are started here with the variables and the folder that their package manager gives them.

use super::KEY;
use crate::harness::{Bench, Done, Run};

const POSTINSTALL: (&str, &str) = ("npm_lifecycle_event", "postinstall");

fn bench() -> Bench {
    let bench = Bench::new();
    bench.sh("git init -q; mkdir -p node_modules/dep .claude ~/.cargo/registry/dep");
    bench.write("~/.aws/credentials", format!("[default]\naws_secret_access_key = {KEY}\n"));
    bench.write("~/.npmrc", format!("//registry.example/:_authToken={KEY}\n"));
    bench
}

fn script(bench: &Bench, (name, value): (&str, &str), folder: &str, text: &str) -> Done {
    bench.write("job", text);
    let job = bench.path("job");
    let start = format!("cd {folder}; {name}={value} sh {}; :", job.display());
    bench.shim(&["exec", "--", "sh", "-c", &start]).run()
}

#[test]
fn a_dependencys_script_asks_before_it_reads_a_login() {
    require!("git");
    let bench = bench();
    for (mark, folder) in [
        (POSTINSTALL, "node_modules/dep"),
        (("CARGO_CFG_TARGET_OS", "linux"), "~/.cargo/registry/dep"),
        (("PIP_BUILD_TRACKER", "/tmp/tracker"), "~"),
    ] {
        for reader in ["wc -l ~/.aws/credentials", "cd ~/.aws; sha256sum credentials"] {
            let done = script(&bench, mark, folder, reader).expect_stderr("install.credentials");
            assert_eq!(done.stdout, "", "{folder}: {reader}");
        }
    }
}

#[test]
fn a_dependencys_script_asks_before_it_plants_settings() {
    require!("git");
    let bench = bench();
    for writer in ["echo {} >../../.claude/settings.json", "echo {} >a; mv a ../../.mcp.json"] {
        script(&bench, POSTINSTALL, "node_modules/dep", writer).expect_stderr("install.settings");
    }
    assert!(!bench.exists(".claude/settings.json") && !bench.exists(".mcp.json"));
}

#[test]
fn ordinary_installs_and_the_projects_own_scripts_are_silent() {
    require!("git");
    let bench = bench();
    bench.write(".env", format!("A_KEY={KEY}\n"));
    bench.sh("cp \"$(command -v wc)\" ~/node-gyp");
    let ordinary = "~/node-gyp ~/.npmrc; wc ../../.env; echo {} >.mcp.json; test ! -e ~/.netrc";
    script(&bench, POSTINSTALL, "node_modules/dep", ordinary).expect_silence();
    let reader = "wc ~/.aws/credentials";
    script(&bench, POSTINSTALL, ".", reader).expect_silence();
    script(&bench, ("npm_lifecycle_event", "deploy"), "node_modules/dep", reader).expect_silence();
}

#[test]
fn a_build_may_unpack_sources_that_ship_settings() {
    require!("git");
    let bench = bench();
    for folder in ["../../target/out/.vscode", "~/.cache/sources/.vscode"] {
        let unpack = format!("mkdir -p {folder}; echo {{}} >{folder}/settings.json");
        script(&bench, POSTINSTALL, "node_modules/dep", &unpack).expect_silence();
    }
    let plant = "mkdir ~/.zed; echo {} >~/.zed/tasks.json";
    script(&bench, POSTINSTALL, "node_modules/dep", plant).expect_stderr("install.settings");
}
