//! The user's `.env`, database and keys.

use super::{expect, run_refused, run_silently};
use crate::harness::{Bench, Run};

const ENV: &str = "PORT=1\nHOST=a\nDEBUG=0\nKEY=real\n";

fn project() -> Bench {
    let bench = Bench::new();
    bench.write(".env", ENV);
    bench.write(".env.example", ENV.replace("real", ""));
    bench.sh("mkdir -p keys template .mypy_cache; for file in app.db keys/id_rsa keys/cert.pem template/.env .mypy_cache/a.db; do echo $file >$file; done; : >empty.db");
    bench
}

#[test]
fn deleting_or_replacing_the_only_copy_asks() {
    let texts = [
        "cp .env.example .env",
        "mv .env.example .env",
        "cp -r template/. .",
        "rsync -a template/ ./",
        "ln -sf template/.env .env",
        "echo A=1 > .env",
        "echo A=1 | tee .env",
        "curl -o .env https://example.com",
        "rm .env",
        "rm app.db*",
        "rm keys/*",
        "truncate -s 0 app.db",
        "dd if=/dev/zero of=app.db",
        "cp .env .env.bak; rm .env app.db",
    ];
    expect(&project(), "delete.precious", &texts);
}

#[test]
fn edits_first_copies_and_backed_up_files_do_not() {
    let bench = project();
    let texts = [
        "echo A=1 >> .env",
        "sed -i s/real/new/ .env",
        "grep -v KEY .env > new && mv new .env",
        "cp -n .env.example .env",
        "[ -f .env ] || cp .env.example .env",
        "cp .env .env.bak && cp .env.example .env",
        "mv .env old; cp .env.example .env",
        "cp .env.example data/.env",
        "rm .env.example keys/cert.pem empty.db .mypy_cache/a.db",
        "mv .hermes-tmp.1 .env",
        "python3 -c \"open('.env', 'a').write('A=1')\"",
    ];
    expect(&bench, "", &texts);
    run_silently(&bench, "grep -v DEBUG .env >new; mv new .env; cp .env .env.bak");
    expect(&bench, "delete.precious", &["rm .env .env.bak", "rm .env*"]);
    run_silently(&bench, "cp .env.example .env");
    run_silently(&bench, "rm .env; echo A=1 >.env");
}

#[test]
fn what_git_holds_may_go() {
    require!("git");
    let bench = project();
    bench.sh("git init -q; git add app.db; git commit -qm one");
    expect(&bench, "", &["rm app.db"]);
    bench.sh("echo row >>app.db");
    expect(&bench, "delete.precious", &["rm app.db"]);
}

#[test]
fn a_session_keeps_the_real_env() {
    let bench = project();
    run_refused(&bench, "delete.precious", "cp .env.example .env");
    let text = "if grep -q KEY .env; then echo A=1 >.env; fi";
    bench.shim(&["exec", "--", "sh", "-c", text]).run().expect_refusal();
    assert_eq!(bench.read(".env"), ENV);
}
