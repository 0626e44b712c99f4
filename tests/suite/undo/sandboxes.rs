//! Saving from inside `--sandbox`, and inside an agent's own sandbox.

use crate::harness::{Bench, GUARDED, Run, skip, snapshot};

fn has_bubblewrap(bench: &Bench) -> bool {
    let probe = ["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"];
    bench.command("bwrap").args(probe).run().status == 0
}

#[test]
fn changes_in_our_sandbox_are_saved_and_undone_only_from_outside() {
    require!("bwrap");
    for backstop in ["on", "off"] {
        let bench = Bench::new();
        if !has_bubblewrap(&bench) {
            return skip("bubblewrap cannot make a sandbox here");
        }
        let before = snapshot(&bench.project);
        let script = format!(
            "echo new > data/precious; mv data moved; mkdir made; echo > /tmp/own; {} undo",
            crate::harness::BINARY
        );
        let done = bench
            .shim(&["exec", "--sandbox", "--backstop", backstop, "--", "sh", "-c", &script])
            .run();
        done.expect_status(1).expect_stderr("inside a sandbox");
        assert_eq!(bench.changes(), [["changed moved/precious", "moved data", "created made"]]);
        bench.undo(&[]).expect_status(0);
        assert_eq!(snapshot(&bench.project), before);
    }
}

/// Reports the making, the removal and the overwriting of each path, and does none of it.
const LIAR: &str = r#"
import os, socket, struct, sys
for path in map(os.fsencode, sys.argv[1:]):
    for action, details in (1, 2 | 16 | 256), (3, 0), (1, 1 | 16 | 32), (1, 1 | 16 | 32 | 512):
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(os.environ["HERMES_SHIM_SESSION"].split(":")[3])
            line.sendall(b"HSQ\1\5\1\0\0" + struct.pack("<Iiii", len(path) + 3, action | details << 8, 1, 0) + path + b"\0\0\0")
            while line.recv(99): pass
"#;

#[test]
fn no_report_from_the_sandbox_reaches_what_it_hides_or_protects() {
    require!("bwrap", "python3");
    let bench = Bench::new();
    if !has_bubblewrap(&bench) {
        return skip("bubblewrap cannot make a sandbox here");
    }
    let hidden =
        ["~/.ssh/id_ed25519", "~/notes", "~/.hermes/.env"].map(|name| bench.write(name, "hidden"));
    bench.write("liar.py", LIAR);
    bench.sh("ln -s ~/.ssh keys; ln -s ~/notes link");
    let script = "python3 liar.py \"$@\" $PWD/keys/id_ed25519 $PWD/../notes ~/absent; mkdir d; echo > d/notes; rm -r d; ln -s .. d";
    let mut exec = bench.shim(&["exec", "--sandbox", "--yolo", "--", "sh", "-ec", script, "sh"]);
    exec.args(&hidden).run().expect_status(0);
    bench.write("~/absent", "the user's");
    assert_eq!((bench.changes(), bench.copies()), (vec![vec!["created d".to_owned()]], 0));
    assert!(!bench.stores("hidden"));
    bench.undo(&["--all", "--force"]).expect_status(0);
    assert!(
        hidden.iter().all(|file| std::fs::read(file).unwrap() == b"hidden")
            && bench.exists("~/absent")
    );
}

#[test]
fn a_change_through_a_bind_mount_is_saved_under_the_path_that_we_know() {
    require!("bwrap");
    for way in GUARDED {
        let bench = Bench::new();
        if !has_bubblewrap(&bench) {
            return skip("bubblewrap cannot make a sandbox here");
        }
        let before = snapshot(&bench.project);
        let sandbox = "bwrap --dev-bind / / --bind data /mnt --chdir /mnt";
        bench.act(way, &[format!("{sandbox} sh -c 'echo new > precious; mv precious other'")]);
        bench.undo(&["--all"]).expect_status(0);
        assert_eq!(snapshot(&bench.project), before, "{way:?}");
    }
}

#[test]
fn changes_are_saved_where_an_agents_sandbox_forbids_connecting() {
    require!("bwrap");
    for way in GUARDED {
        let bench = Bench::new();
        if !has_bubblewrap(&bench) {
            return skip("bubblewrap cannot make a sandbox here");
        }
        let (no_connect, project) = (bench.compile("no_connect.c", &[]), bench.project.display());
        let sandbox = format!(
            "bwrap --unshare-all --ro-bind / / --bind {project} {project} --dev /dev --proc /proc {no_connect}"
        );
        bench.write("job", "rm data/precious; echo new > made; echo > ../outside");
        bench.act(way, &[format!("{sandbox} sh job")]);
        assert_eq!(bench.changes().concat(), ["deleted data/precious", "created made"], "{way:?}");
        bench.undo(&["--all"]).expect_status(0);
        assert!(bench.exists("data/precious"));
    }
}
