//! A shell that opens a protected path for writing asks first.

use crate::harness::{Bench, GUARDED, Run, Way};

fn assert_redirection_is_refused(shell: &str) {
    for text in ["echo x >>~/.bashrc", "cd ~/.ssh; echo x >authorized_keys", "echo x >innocent"] {
        for way in [Way::Unguarded, Way::Library, Way::Preload] {
            for from_stdin in [false, true] {
                let bench = Bench::new();
                bench.sh("mkdir ~/.ssh; : >~/.bashrc; ln -s ../.ssh/authorized_keys innocent");
                bench.write("job", text);
                let done = match from_stdin {
                    true => bench.guarded(way, &[shell]).input(text).run(),
                    false => bench.guarded(way, &[shell, "job"]).run(),
                };
                let wrote =
                    bench.exists("~/.ssh/authorized_keys") || !bench.read("~/.bashrc").is_empty();
                assert_eq!(wrote, way == Way::Unguarded, "{shell} {way:?} {text}: {done:#?}");
                assert_eq!(done.stderr.contains("hermes-shim: refused"), !wrote, "{done:#?}");
            }
        }
    }
}

#[test]
fn in_sh() {
    assert_redirection_is_refused("sh");
}

#[test]
fn in_bash_zsh_and_fish() {
    require!("bash", "zsh", "fish");
    for shell in ["bash", "zsh", "fish"] {
        assert_redirection_is_refused(shell);
    }
}

#[test]
fn ordinary_redirections_are_silent() {
    for way in GUARDED {
        let bench = Bench::new();
        bench.write("job", "echo a >file; echo b >>\"$TMPDIR/file\"; echo c >/dev/null 2>/dev/stderr; cat </etc/passwd >copy");
        bench.guarded(way, &["sh", "job"]).run().expect_silence();
    }
}

#[test]
fn an_approved_redirection_happens_once() {
    let bench = Bench::new();
    let running = super::approvals::waiting(
        &bench,
        "sh -c 'echo one >>~/.bashrc'; echo two >>~/.bashrc; echo three >>~/.bashrc",
    );
    bench.answer_next("approve", &[]);
    bench.answer_next("approve", &[]);
    bench.answer_next("deny", &[]);
    running.finish();
    assert_eq!(bench.read("~/.bashrc"), "one\ntwo\n");
}
