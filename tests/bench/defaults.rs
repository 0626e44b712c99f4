//! What a user who is not root pays with default flags.

use std::process::Command;

use crate::harness::{User, Way, which};
use crate::{EXEC_ROUNDS, EXECS, Rig, compare, compare_after};

const PACKAGES: usize = 12;

pub fn run(_: &Rig) {
    let Some(user) = User::new() else { return };
    let timer = user.bench.compile("timer.c", &[]);
    let timed = |way, count: u32, command: &str| -> Command {
        let text = format!(
            "GOCACHE=~/.cache/go-build exec {} {timer} {count} /dev/null {command}",
            user.starter(way)
        );
        user.command(&["sh", "-c", &text])
    };
    let sides = &mut [
        ("unguarded", timed(Way::Unguarded, EXECS, "/bin/true")),
        ("exec", timed(Way::Backstop, EXECS, "/bin/true")),
        ("bare preload", timed(Way::Preload, EXECS, "/bin/true")),
    ];
    let ratios = &[(1, 0, Some(1.12)), (2, 0, Some(1.12))];
    compare("fork and exec of /bin/true, not as root", EXEC_ROUNDS, sides, ratios);

    let Some(go) = which("go") else { return println!("\ngo is not in PATH") };
    write_go_module(&user);
    let build = format!("{} build -o program .", go.display());
    let sides = &mut [
        ("unguarded", timed(Way::Unguarded, 1, &build)),
        ("exec", timed(Way::Backstop, 1, &build)),
    ];
    let empty_cache = || drop(user.bench.sh("rm -rf program ~/.cache/go-build"));
    let title = format!("go build of {PACKAGES} packages with an empty cache, not as root");
    compare_after(&empty_cache, &title, 15, sides, &[(1, 0, Some(1.05))]);
}

fn write_go_module(user: &User) {
    let mut imports = String::new();
    let mut calls = String::new();
    for package in 0..PACKAGES {
        let mut text = format!("package p{package}\nimport \"fmt\"\n");
        for function in 0..60 {
            text += &format!(
                "func F{function}(s string) (t int) {{ for _, c := range s {{ \
                 t = t*{function} + len(fmt.Sprint(c)) }}; return }}\n"
            );
        }
        user.bench.write(&format!("p{package}/p.go"), text);
        imports += &format!("import \"bench/p{package}\"\n");
        calls += &format!("p{package}.F1(\"a\")\n");
    }
    user.bench.write("main.go", format!("package main\n{imports}func main() {{\n{calls}}}\n"));
    user.bench.write("go.mod", "module bench\ngo 1.19\n");
}
