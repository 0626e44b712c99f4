//! What the gate clears. That it clears nothing dangerous is among the properties.

use hermes_shim_gate::Table;
use hermes_shim_rules::GATE;

fn flags(strict: bool, command: &str) -> bool {
    let mut words = command.split(' ').map(str::as_bytes);
    Table::new(GATE).flags_program(strict, words.next().unwrap(), words)
}

#[test]
fn the_steps_of_a_build_cost_no_round_trip() {
    for command in [
        "true",
        "cc -O2 -c a.c -o a.o",
        "ld -o a a.o",
        "rustc --crate-name rm",
        "cat /etc/hosts",
        "grep -r rm .",
        "cat src/token.rs config.json keys.md",
        "grep -n token src/id.rs",
        "head -3 .envrc",
        "git diff --cached",
        "ls -la",
        "git status",
        "git -C src log -3",
        "git rev-parse HEAD",
        "sed -n s/a/b/p",
        "make clean",
        "cargo build",
        "mkdir -p a",
        "sh configure",
        "awk {print}",
        "find . -name a",
        "sort -u",
        "dirname a",
        "rmdir a",
    ] {
        assert!(!flags(false, command), "{command}");
    }
}

#[test]
fn printing_is_flagged_by_the_name_of_the_file() {
    for command in [
        "cat /h/.ssh/work",
        "tail -1 id_rsa",
        "grep a x/Server.PEM",
        "sed -n p /h/.config/rclone/a",
        "cat .env",
    ] {
        assert!(flags(false, command), "{command}");
    }
    assert!(!flags(false, "ls /h/.ssh/id_rsa"));
}

#[test]
fn every_shell_with_text_is_flagged() {
    for shell in ["sh", "bash", "dash", "zsh", "ksh", "fish"] {
        assert!(Table::new(GATE).is_shell(shell.as_bytes()));
        assert!(
            flags(false, &format!("{shell} -c x")) && flags(false, &format!("{shell} -e -lc x"))
        );
    }
    assert!(!Table::new(GATE).is_shell(b"shred") && !Table::new(GATE).is_shell(b"s"));
}

#[test]
fn an_init_script_is_a_service() {
    assert!(flags(false, "/etc/init.d/nginx stop") && !flags(false, "/etc/init.d/nginx status"));
}

#[test]
fn the_strict_profile_adds_triggers() {
    assert!(flags(true, "dd if=a") && !flags(false, "dd if=a"));
}

#[test]
fn writes_are_flagged_by_path_wherever_the_home_is() {
    let flags = |path: &str| Table::new(GATE).flags_write(path.as_bytes());
    for path in [
        "/etc/hosts",
        "/x/.ssh/config",
        "/x/.bashrc",
        "/p/.git/HEAD",
        "/dev/sda",
        "/x/shim.yaml",
        "/x/shim/a",
        "/p/../etc/a",
        "/run/hermes-shim/a",
    ] {
        assert!(flags(path), "{path}");
    }
    for path in [
        "/dev/null",
        "/dev/tty",
        "/dev/stderr",
        "/dev/shm/a",
        "/tmp/a",
        "/p/etc/a",
        "/p/.gitignore",
        "/p/config.log",
    ] {
        assert!(!flags(path), "{path}");
    }
}

#[test]
fn only_plain_text_is_cleared() {
    let flags = |text: &str| Table::new(GATE).flags_text(text.as_bytes(), |name| name == b"deploy");
    for text in ["true", "exit 3", "cc -O2 -DA=1 -c a.c -o a.o", "mkdir -p out && make all; ls ."] {
        assert!(!flags(text), "{text}");
    }
    for text in [
        "rm -rf a",
        "nice /bin/rm -rf a",
        "true;rm a",
        "true; kill 1",
        "./deploy",
        "cat work",
        "A=1 make",
        ". ./a",
        "echo $A",
        "echo a > b",
        "ls | sh",
        "ls &",
        "echo 'a'",
        "ls *",
        "true\nls",
        "eval ls",
        "-x",
    ] {
        assert!(flags(text), "{text}");
    }
}
