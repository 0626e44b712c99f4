//! What lies outside files: database servers and remote branches.

mod answers;
mod connections;
mod databases;
mod leases;
mod pushes;

use crate::harness::{Bench, Done, Run};

/// A whole session under YOLO, in which the text succeeds.
#[track_caller]
fn session(bench: &Bench, text: &str) {
    bench.shim(&["exec", "--yolo", "--", "sh", "-c", text]).run().expect_status(0);
}

fn shim(bench: &Bench, words: &str) -> Done {
    bench.shim(&words.split(' ').collect::<Vec<_>>()).run()
}

/// A project with the remote `~/app.git`, of which `~/mate` is Mate's clone.
fn with_remote() -> Bench {
    let bench = Bench::new();
    bench.sh("git init -qb main .; git add .; git commit -qm one; git commit -qm two --allow-empty
              git init -qb main --bare ~/app.git; git remote add origin ~/app.git; git push -qu origin main
              git clone -q ~/app.git ~/mate");
    bench
}

fn mate_pushes(bench: &Bench, branch: &str, subject: &str) {
    bench.sh(&format!(
        "cd ~/mate; git fetch -q; git checkout -q --detach origin/{branch} 2>/dev/null || :
         echo {subject} >{subject}; git add .; GIT_AUTHOR_NAME=Mate git commit -qm {subject}
         git push -q origin HEAD:refs/heads/{branch}"
    ));
}

/// The subject of the commit that the remote has there, or nothing.
fn remote_has(bench: &Bench, name: &str) -> String {
    let log = format!("git -C ~/app.git log -1 --format=%s {name} -- 2>/dev/null || :");
    bench.sh(&log).stdout.trim().to_owned()
}
