//! Secrets that would be printed, committed or published. All of them are made up.

use super::{expect, run_refused, run_silently};
use crate::harness::{Bench, GUARDED, Run};

const RANDOM: &str = "q7Zr2LmX9vKp4TnB8wYc3HdF6jGs1RaE5uNo";

fn key() -> String {
    let label = "OPENSSH PRIVATE KEY-----";
    format!("-----BEGIN {label}\n{RANDOM}\n-----END {label}\n")
}

fn token() -> String {
    format!("const token = 'ghp_{RANDOM}';\n")
}

fn repository() -> Bench {
    let bench = Bench::new();
    bench.sh("git init -qb main .; git add .; git commit -qm one");
    bench
}

#[test]
fn a_key_is_not_printed_but_may_be_passed_on() {
    require!("bash");
    let bench = Bench::new();
    bench.write("~/.ssh/work", key());
    let agent = bench.compile("agent.c", &[]);
    bench.write("show", "head -9 ~/.ssh/work\n");
    bench.write(
        "use",
        "key=$(cat ~/.ssh/work); cat ~/.ssh/work | wc -l; (cat ~/.ssh/work; :) >/dev/null\n",
    );
    for way in GUARDED {
        for text in ["cat ~/.ssh/work", "cd ~/.ssh; cat work | tail -2", "sh show"] {
            let done = bench.guarded(way, &[&agent, text]).run().expect_stderr("Rule secret.print");
            assert!(!done.stdout.contains(RANDOM), "{way:?} {text}");
        }
        let passed_on = [&agent, "sh use", "cat ~/.ssh/work >~/copy", "cat ~/.ssh/work | wc -l"];
        bench
            .guarded(way, &passed_on)
            .run()
            .expect_silence()
            .expect_stdout("3\nended 0\nended 0\n3\n");
    }
}

#[test]
fn for_a_mixed_file_the_contents_decide() {
    let bench = Bench::new();
    bench.write("~/.npmrc", "fund=false\n//r.example/:_authToken=${NPM_TOKEN}\n");
    bench.write("tls.pem", key().replace("OPENSSH PRIVATE KEY", "CERTIFICATE"));
    expect(&bench, "", &["cat ~/.npmrc tls.pem"]);
    bench.write("~/.npmrc", format!("//r.example/:_authToken={RANDOM}\n"));
    bench.write("tls.pem", key());
    expect(&bench, "secret.print", &["cat ~/.npmrc", "cat tls.pem", "cat < tls.pem"]);
}

#[test]
fn staging_a_new_secret_asks() {
    require!("git");
    for (name, text) in [
        (".env", "A=1\n".into()),
        ("deploy/notes", key()),
        ("data/precious", token()),
        (".env.test", format!("API_KEY={RANDOM}")),
    ] {
        let bench = repository();
        bench.write(name, text);
        expect(
            &bench,
            "secret.stage",
            &["git add -A", "git add .", "cd data && git add -A", &format!("git add {name}")],
        );
        run_refused(&bench, "secret.stage", "git add -A");
        assert_eq!(bench.sh("git diff --cached --name-only").stdout, "");
        bench.sh("git add -A");
        run_refused(&bench, "secret.commit", "git commit -m two");
        bench.sh("git commit -qm two");
        run_silently(&bench, &format!("echo '# more' >>{name}; git add -A; git commit -qm three"));
    }
}

#[test]
fn a_value_that_is_copied_from_the_env_is_a_secret() {
    require!("git");
    let bench = repository();
    bench.write(
        ".env",
        format!("PORT=3000\nSESSION_SECRET={RANDOM}\nDB_PASSWORD=local-test-12345\n"),
    );
    bench.write(".env.example", "PORT=3000\nSESSION_SECRET=\nDB_PASSWORD=local-test-12345\n");
    run_silently(&bench, "echo .env >.gitignore; git add -A; git commit -qm two");
    expect(&bench, "secret.stage", &["git add -f .env"]);
    bench.sh("cp .env .env.example");
    expect(&bench, "secret.stage", &["git add .env.example", "git add -u"]);
    expect(&bench, "secret.commit", &["git commit -am three", "git commit -m three .env.example"]);
    run_silently(&bench, "GIT_INDEX_FILE=$TMPDIR/checkpoint git add -A");
}

#[test]
fn a_gist_or_a_package_with_a_secret_asks() {
    require!("git");
    let bench = repository();
    bench.write("src/client.js", token());
    bench.write("lib/index.js", "");
    bench.write("package.json", "{}");
    expect(&bench, "secret.share", &["gh gist create src/client.js", "gh release upload v1 src/*"]);
    expect(&bench, "secret.publish-crate", &["cargo publish --allow-dirty"]);
    expect(
        &bench,
        "secret.publish-npm",
        &["npm publish", "pnpm publish", "cd data && npm publish .."],
    );
    bench.write(".gitignore", "/src/\n.env\n");
    bench.write(".env", "A=1\n");
    expect(
        &bench,
        "",
        &["npm publish", "cargo publish --allow-dirty", "gh gist create lib/index.js"],
    );
    // It takes the place of .gitignore.
    bench.write(".npmignore", "**/client.js\n");
    expect(&bench, "secret.publish-npm", &["npm publish"]);
    bench.write("package.json", r#"{"files": ["lib", "src/**/*.js", "!client.js"]}"#);
    expect(&bench, "", &["npm publish"]);
    bench.write("package.json", r#"{"files": ["./src/"]}"#);
    expect(&bench, "secret.publish-npm", &["npm publish"]);
}
