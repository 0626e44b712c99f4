use hermes_shim_rules::quote_argv;

use super::meant;

const COMMANDS: [&str; 5] = [
    "rm -r data",
    "echo 'it'\\''s' \"$HOME\" | wc -l # count",
    "cat > notes <<'END'\n) eval 'x'\nEND",
    "(cd sub && make) &",
    "eval 'ls'",
];

fn by_bash(text: &str) -> String {
    meant(&["/bin/bash", "-c", "-l", text].map(|word| word.as_bytes().to_vec()))
}

#[test]
fn each_agent_s_wrapper_is_opened() {
    for command in COMMANDS {
        let quoted = quote_argv(&[command]);
        let claude = "source /h/snapshot.sh 2>/dev/null || true && shopt -u extglob || true &&";
        for wrapped in [
            command.to_owned(),
            format!("{claude} eval {quoted} < /dev/null && pwd -P >| /tmp/claude-1f-cwd"),
            format!("{claude} eval {quoted} \\< /dev/null && pwd -P >| /tmp/claude-1f-cwd"),
            format!("eval {quoted} && pwd -P >| /tmp/claude-1f-cwd"),
            format!(
                "source /tmp/snap.sh >/dev/null 2>&1 || true\nbuiltin cd -- /p || exit 126\n\
                 eval {quoted}\n__hermes_ec=$?\numask 077\n\
                 {{ export -p > /tmp/t && mv -f /tmp/t /tmp/snap.sh; }} || rm -f /tmp/t || true\n\
                 printf '\\nM%sM\\n' \"$(pwd -P)\"\nexit $__hermes_ec"
            ),
            format!(
                "shopt -u promptvars nullglob; _bgpids_file=/tmp/g/pids\n(\n  \
                 trap 'jobs -p > \"$_bgpids_file\"' EXIT\n{command}\n)\n__code=$?\nexit $__code"
            ),
            format!("if . '/h/s.sh' >/dev/null 2>&1; then :; fi\n\nexec '/bin/bash' -c {quoted}"),
        ] {
            assert_eq!(by_bash(&wrapped), command, "{wrapped}");
        }
    }
}

#[test]
fn what_only_resembles_a_wrapper_stays_whole() {
    for text in [
        "make; code=$?; exit $code",
        "(cd sub; make)\ncode=$?\nexit $code",
        "eval \"$x\" && pwd -P >| file",
        "eval ls a b && pwd -P >| file",
        "eval ls && pwd -P",
        "rm -r data; exec bash -c ls",
        "cd sub\nexec python3 -c 'print(1)'",
        "echo 'unfinished",
        "",
    ] {
        assert_eq!(by_bash(text), text);
    }
}

#[test]
fn a_program_that_is_no_shell_is_its_argv() {
    assert_eq!(meant(&["grep", "-c", "a b"].map(|word| word.into())), "grep -c 'a b'");
    assert_eq!(meant(&[]), "");
}

#[test]
fn a_file_tools_script_goes_by_its_file() {
    let script = r#"set -e; d='/p'; t='/p/a b'; tmp="$(mktemp -p "$d")"; cat > "$tmp"; mv -f "$tmp" "$t"; trap - EXIT"#;
    assert_eq!(by_bash(script), "write_file '/p/a b'");
    let other = script.replace("cat >", "make >");
    assert_eq!(by_bash(&other), other);
}
