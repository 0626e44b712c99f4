//! Masks that come back from the model.

use super::{KEY, MASK, agent, agent_with, bench, env_file, seen};
use crate::harness::{Bench, Run};

#[test]
fn an_edit_from_a_masked_view_keeps_each_value_as_it_was_written() {
    require!("python3");
    let bench = bench();
    let before = format!(
        "A_KEY='p$ss #1word'\r\nDB=pg://a:p%40ss2word@db\r\n# OLD_KEY=a1b2c3d4e5\r\nB_KEY={KEY}\r\nC_KEY={KEY}\r\n"
    );
    bench.write(".env", &before);
    let code = "view = run('cat .env')[1]
assert view.count(b'[REDACTED:') == 5, view
open('.env', 'wb').write(view.replace(b\"'\", b'') + b'DEBUG=1')
run('cp .env next')";
    agent(&bench, code).run().expect_status(0);
    assert_eq!(bench.read("next"), before + "DEBUG=1");
}

#[test]
fn values_are_back_for_the_next_program_of_a_line_and_at_the_sessions_end() {
    require!("python3");
    let bench = bench();
    let rewrite = format!("cat >.env.local <<E\nPAYMENTS_KEY={MASK}\nE\ncp .env.local next");
    assert_eq!(seen(&bench, &[&rewrite]), "");
    assert_eq!(bench.read("next"), format!("PAYMENTS_KEY={KEY}\n"));
    agent(&bench, "view = run('cat .env')[1]; open('.env', 'wb').write(view)").run();
    assert_eq!(bench.read(".env"), env_file());
}

#[test]
fn a_value_goes_nowhere_but_under_its_own_name_in_an_untracked_file() {
    require!("python3", "git");
    let bench = bench();
    bench.write(".env.test", "");
    bench.sh("git init -q; git add .env.test");
    let code = format!(
        "run(':')
for name in '.env.test', '.env.example', '.env.tpl', 'notes.md': open(name, 'w').write('PAYMENTS_KEY={MASK}')
open('.env.local', 'w').write('PUBLIC_URL={MASK}')
tool(':')"
    );
    agent(&bench, &code).run().expect_stdout("meant for git").expect_stdout("under another name");
    for name in [".env.test", ".env.example", ".env.tpl", "notes.md", ".env.local"] {
        assert!(bench.read(name).ends_with(MASK), "{name}");
    }
}

#[test]
fn a_mask_is_refused_as_a_value_and_passes_as_a_pattern() {
    require!("python3");
    let bench = bench();
    bench.script("deploy", "#!/bin/sh\ntouch deployed\n");
    bench.write("job.sh", format!("./deploy '{MASK}'"));
    for command in [&format!("touch deployed; ./deploy --key='{MASK}'"), "sh job.sh"] {
        let output = seen(&bench, &[command]);
        assert!(
            output.contains("secret.mask-as-value") && output.contains("Use the variable"),
            "{output}"
        );
        assert!(!bench.exists("deployed"));
    }
    assert_eq!(seen(&bench, &[&format!("grep -cF '{MASK}' job.sh")]), "1\n");
}

#[test]
fn undo_takes_back_an_edit_whose_values_were_put_back() {
    require!("python3");
    let bench = bench();
    let code =
        "view = run('cat .env')[1]; open('.env', 'wb').write(view + b'DEBUG=1'); run('cd .')";
    agent(&bench, code).run().expect_status(0);
    assert_eq!(bench.read(".env"), env_file() + "DEBUG=1");
    bench.shim(&["undo", "--all"]).run().expect_status(0);
    assert_eq!(bench.read(".env"), env_file());
}

#[test]
fn a_mask_from_an_earlier_session_never_brings_another_files_value() {
    require!("python3");
    let bench = bench();
    bench.write(".env.production", "PAYMENTS_KEY=a1b2c3d4e5f6\n");
    for number in [2, 3] {
        let stale = env_file().replace(KEY, &format!("[REDACTED:PAYMENTS_KEY:{number}]"));
        let code = "run(':'); open('.env', 'w').write(sys.argv[2]); tool(':')";
        agent(&bench, code).arg(stale).run().expect_stdout("not from this session");
        assert_eq!(bench.read(".env"), env_file());
    }
    let copy = "view = run('cat .env.production')[1]; open('.env', 'wb').write(view)";
    agent(&bench, copy).run().expect_status(0);
    assert_eq!(bench.read(".env"), "PAYMENTS_KEY=a1b2c3d4e5f6\n");
}

#[test]
fn each_line_keeps_its_own_spelling_of_a_value() {
    require!("python3");
    let bench = bench();
    let before = "A_KEY='x9$Kq7zLm2'\nB_KEY=sk-a1b2c3d4e5\nDB=pg://a:p%40ss9Xq7z@db\n# DB=pg://a:p@ss9Xq7z@db\n";
    bench.write(".env", before);
    bench.write(".env.docker", "A_KEY=x9$Kq7zLm2\n");
    bench.write(".mcp.json", r#"{"env": {"B_KEY": "sk-a1b2c3d4e5"}}"#);
    let code = "view = run('cat .env')[1]
assert view.count(b'[REDACTED:') == 4, view
open('.env', 'wb').write(view)";
    agent(&bench, code).run().expect_status(0);
    assert_eq!(bench.read(".env"), before);
}

#[test]
fn values_are_back_without_another_command_behind_a_link_and_outside_the_workspace() {
    require!("python3");
    let bench = bench();
    bench.write("~/shared/app", "A_KEY=a1b2c3d4e5f6\n");
    bench.write("~/other/.env", "B_KEY=f6e5d4c3b2a1\n");
    bench.sh("ln -s ~/shared/app .env.local");
    let code = "for name in '.env', '.env.local', '~/other/.env':
    path = os.path.expanduser(name)
    before, view = open(path, 'rb').read(), run('cat ' + name)[1]
    assert b'[REDACTED:' in view, view
    open(path, 'wb').write(view)
    deadline = time.time() + 20
    while open(path, 'rb').read() != before:
        assert time.time() < deadline, name
        time.sleep(.01)";
    agent(&bench, code).run().expect_status(0);
}

#[test]
fn putting_values_back_loses_no_write_that_comes_meanwhile() {
    require!("python3");
    let bench = bench();
    let code = "view = run('cat .env')[1]
for round in range(100):
    open('.env', 'wb').write(view + b'A=%d\\n' % round)
    time.sleep(round / 5000)
    open('.env', 'ab').write(b'B=1\\n')
    time.sleep(.005)
    assert open('.env', 'rb').read().endswith(b'\\nA=%d\\nB=1\\n' % round), round";
    agent(&bench, code).run().expect_status(0);
    assert_eq!(bench.read(".env"), env_file() + "A=99\nB=1\n");
}

/// Has the agent write a file's masked view back with one replacement, and returns the file.
fn after_edit(name: &str, text: &str, old: &str, new: &str) -> String {
    let bench = Bench::new();
    let path = bench.write(name, text.replace('§', KEY));
    let code = "path, old, new = sys.argv[2:]
view = run('cat ' + path)[1].decode()
assert '[REDACTED:' in view and old in view, view
open(path, 'w').write(view.replace(old, new))
tool(':')";
    let mut session = agent_with(&bench, &["--yolo"], code);
    session.arg(path).args([old, new]).run().expect_status(0);
    bench.read(name).replace(KEY, "§")
}

#[test]
fn an_edit_beside_a_secret_keeps_it() {
    require!("python3");
    let key = "A='-----BEGIN PRIVATE KEY-----\n§\n-----END PRIVATE KEY-----'";
    for (name, text, old, new) in [
        (".env", &*format!("\n{key}"), "\n", "\n# "),
        (".env", "A=1\nA_KEY=§\nB=\"b\"\n", "A=1", "A=\"open"),
        (".env", "A_KEY=\"sk-§\"\n", "\"", ""),
        (".env", "A_KEY=\"a$b§\"\n", "\"", "'"),
        (".npmrc", "//old:4873/:_authToken=§\n", "old", "new"),
        ("~/.pgpass", "old:5432:*:app:§\n", "old", "new"),
        ("~/.git-credentials", "https://old:§@git.example\n", "old", "new"),
    ] {
        assert_eq!(after_edit(name, text, old, new), text.replace(old, new));
    }
}

#[test]
fn a_value_keeps_the_quotes_that_it_needs() {
    require!("python3");
    for (text, new) in [("DB='pg://a:x$y§@db'\n", ""), ("A_KEY='x$y§'\n", "\"")] {
        assert_eq!(after_edit(".env", text, "'", new), text);
    }
    let bench = Bench::new();
    bench.write(".env", r#"A_KEY='x9"Kq\7z'"#);
    let code = "run('cat .env'); json.dump({'A_KEY': '[REDACTED:A_KEY]'}, open('.mcp.json', 'w')); run(':')";
    agent_with(&bench, &["--yolo"], code).run().expect_status(0);
    assert_eq!(bench.read(".mcp.json"), r#"{"A_KEY": "x9\"Kq\\7z"}"#);
}

#[test]
fn a_read_only_file_gets_its_values_back_and_keeps_its_mode() {
    require!("python3");
    let bench = bench();
    let code = "open('new', 'wb').write(run('cat .env')[1])
os.chmod('new', 0o400)
os.rename('new', '.env')
assert run('stat -c %a .env')[1] == b'400\\n'";
    agent(&bench, code).run().expect_status(0);
    assert_eq!(bench.read(".env"), env_file());
}

#[test]
fn an_idle_session_leaves_a_mask_alone_that_another_may_have_written() {
    require!("python3");
    let bench = bench();
    bench.write(".env.second", "B_KEY=a1b2c3d4e5f6\n");
    // Files are seen to in the order of their names.
    let code = "run(':')
foreign = 'PAYMENTS_KEY=[REDACTED:PAYMENTS_KEY:2]'
open('.env', 'w').write(foreign)
open('.env.second', 'w').write('B_KEY=[REDACTED:B_KEY]')
while 'a1b2' not in open('.env.second').read(): time.sleep(.01)
assert open('.env').read() == foreign";
    agent(&bench, code).run().expect_status(0);
}

#[test]
fn the_agent_is_told_when_its_tool_writes_a_mask_over_a_secret_elsewhere() {
    require!("python3");
    let bench = bench();
    bench.write("local.py", format!("KEY = '{KEY}'\n"));
    let code = "def after_tool():
    call = {'cwd': os.getcwd(), 'tool_input': {'file_path': 'local.py'}, 'tool_response': open('local.py').read()}
    return subprocess.check_output(['hermes-shim', 'hook', 'claude', '--results'], input=json.dumps(call), text=True)
view = json.loads(after_tool())['hookSpecificOutput']['updatedToolOutput']
open('local.py', 'w').write(view)
after_tool()
tool(':')";
    agent(&bench, code).run().expect_stdout(&format!("local.py now has {MASK} where it had"));
}

#[test]
fn the_agent_is_told_of_a_mask_though_no_secret_is_known() {
    require!("python3");
    let code = format!("run(':'); open('.env', 'w').write('PAYMENTS_KEY={MASK}'); tool(':')");
    agent(&Bench::new(), &code).run().expect_stdout("not from this session");
}
