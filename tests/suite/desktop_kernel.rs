//! What needs Yama's `ptrace_scope` 1 and a cgroup tree to write in. `make test-vm` runs these.

use std::fs;
use std::path::PathBuf;

use crate::harness::{Bench, Run, User, Way};

/// A cgroup that is delegated to the user, with the leaves `first` and `second`.
struct Delegated(PathBuf);

impl Delegated {
    fn new(bench: &Bench) -> Self {
        let folder = PathBuf::from("/sys/fs/cgroup").join(bench.root.path().file_name().unwrap());
        let path = folder.display();
        bench.sh(&format!(
            "mkdir {path}; cd {path}; echo +memory +pids >cgroup.subtree_control
             mkdir first second; chown -R 4242 ."
        ));
        Self(folder)
    }

    /// Runs shell text as the user, in `first`.
    fn run(&self, user: &User, text: &str) -> crate::harness::Done {
        let enter = format!("echo 0 >{}/first/cgroup.procs; exec \"$@\"", self.0.display());
        let mut command = user.bench.command("sh");
        command.args(["-ec", &enter, "sh"]).args(user.prefix()).args(["sh", "-ec", text]).run()
    }
}

impl Drop for Delegated {
    fn drop(&mut self) {
        for leaf in ["first", "second", ""] {
            let _ = fs::remove_dir(self.0.join(leaf));
        }
    }
}

#[test]
#[ignore = "make test-vm runs it"]
fn under_yama_a_static_programs_child_is_saved_by_exec_and_marked_by_a_bare_preload() {
    let text = "busybox sh -c '(echo lost >data/precious); true'";
    let Some(user) = User::new() else { return };
    user.job(Way::Backstop, text).run().expect_silence();
    user.sh("hermes-shim undo").expect_status(0);
    assert_eq!(user.bench.read("data/precious"), "a day's work\n");

    let Some(user) = User::new() else { return };
    user.job(Way::Preload, text).run().expect_silence();
    user.sh("hermes-shim changes").expect_stdout("perhaps incomplete");
    assert_eq!(
        user.bench.read("~/.hermes/shim/audit.jsonl").matches("cannot read the memory").count(),
        1
    );
}

#[test]
#[ignore = "make test-vm runs it"]
fn a_privileged_program_runs_in_its_callers_cgroup() {
    let Some(user) = User::new() else { return };
    let cgroup = Delegated::new(&user.bench);
    let job =
        format!("echo 0 >{}/second/cgroup.procs; sudo cat /proc/self/cgroup", cgroup.0.display());
    user.bench.write("job", job);
    // A write below /sys would ask.
    cgroup
        .run(&user, "hermes-shim exec --yolo -- sh job")
        .expect_status(0)
        .expect_stdout("/second\n");
}

#[test]
#[ignore = "make test-vm runs it"]
fn the_sandboxs_limit_on_processes_holds() {
    let Some(user) = User::new() else { return };
    let cgroup = Delegated::new(&user.bench);
    user.bench.write("~/.hermes/shim.yaml", "sandbox: {processes: 12}");
    user.bench
        .write("job", "echo began; for n in $(seq 20); do sleep 600 & done; echo all started");
    let done = cgroup.run(&user, "hermes-shim exec --sandbox -- sh job");
    assert_eq!(done.expect_stderr("fork").stdout, "began\n");
}
