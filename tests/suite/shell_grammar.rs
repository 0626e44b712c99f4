//! The shell parser against bash itself.

use hermes_shim_rules::shell::ast::CommandKind;
use hermes_shim_rules::shell::{parse, parse_lenient};

use crate::harness::{Bench, Run};

/// One of each construct. Bash only ever parses these, and none names a real program.
const TEXTS: [&str; 12] = [
    "a=1 b+=(x y) c 2>&1 | ! d",
    "if a; then b; elif c; then d; else e; fi >f",
    "for x in a b; do c & done; for ((;;)) { d; }",
    "while a && b || c; do (d; e); done <<<f",
    "case $a in (b|c) d;; *) e;& esac",
    "f() { a \"$@\" 'b c' $'d\\''; }; function g { h; }",
    "a $(b \"$(c)\") ${d:-${e#f}} $((1 + (2)))",
    "a <(b) >(c) @(d|e) `f`",
    "a <<X | b\n$c\nX\nd # e",
    "a \"$(b <<'X'\n)\nX\n)\"",
    "[[ $a =~ (b|c) ]] && ((d++))",
    "coproc a { b; }; time -p c \\\n d",
];

/// What bash can run must parse as it stands, and the word scan must take the rest.
#[test]
fn every_cut_of_a_text_that_bash_accepts_parses() {
    require!("bash");
    let bench = Bench::new();
    let mut accepted = 0;
    let mut rejected = 0;
    for cut in TEXTS.iter().flat_map(|text| (1..=text.len()).map(|end| &text[..end])) {
        let bash = bench.command("bash").args(["-n", "-O", "extglob"]).input(cut).output().unwrap();
        // Bash reports an error inside `[[` without a failing status.
        if bash.status.success() && (bash.stderr.is_empty() || !cut.starts_with("[[")) {
            assert!(parse(cut.as_bytes()).is_ok(), "bash accepts {cut:?}");
            accepted += 1;
        } else if !bash.status.success() {
            assert!(parse(cut.as_bytes()).is_err(), "bash rejects {cut:?}");
            rejected += 1;
        }
        assert!(parse_lenient(cut.as_bytes()).is_ok(), "{cut:?}");
    }
    assert!(accepted > 100 && rejected > 100, "{accepted} accepted, {rejected} rejected");
}

#[test]
fn quotes_are_removed_as_bash_removes_them() {
    require!("bash");
    let text = r#"printf '%s\0' a\ b 'c\'d "e\"\$\f\\" $'\x41\101\u00e9\t\q\cA' $"g" '' h\
i "j\
k" a#b $ "$" "'" '"' $'\''"#;
    let script = parse(text.as_bytes()).unwrap();
    let CommandKind::Simple { words, .. } = &script.statements[0].first.commands[0].kind else {
        panic!("not a simple command");
    };
    let ours: Vec<u8> =
        words[2..].iter().flat_map(|word| [word.text().unwrap(), vec![0]].concat()).collect();
    let bash = Bench::new().command("bash").args(["-c", text]).run().expect_status(0);
    assert_eq!(String::from_utf8(ours).unwrap(), bash.stdout);
}
