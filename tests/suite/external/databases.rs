//! A database on a local server: what is listed, and `undo --external`.

use super::{session, shim};
use crate::harness::postgres::{PASSWORD, Postgres};
use crate::harness::{Bench, Run, skip, until, wait_for};

const PSQL: &str = ". ./.env; psql -Xq \"$DATABASE_URL\" -c";

/// A project whose `.env` has the login.
fn project() -> Option<(Bench, Postgres)> {
    let bench = Bench::new();
    let postgres = Postgres::start(&bench)?;
    bench.write(".env", format!("export DATABASE_URL={}\n", postgres.url()));
    Some((bench, postgres))
}

/// Without its random key, and without the one line that PostgreSQL respells when it loads it.
fn dump(postgres: &Postgres) -> String {
    let dump = postgres.client("pg_dump", "shop").arg("--create").run().expect_status(0).stdout;
    let lines = dump.lines().filter(|line| !line.contains("restrict ") && !line.contains("ARRAY["));
    lines.collect::<Vec<_>>().join("\n")
}

fn has_python_module(bench: &Bench, module: &str) -> bool {
    let import = format!("/usr/bin/python3 -c 'import {module}'");
    let is_there = bench.command("sh").args(["-c", &import]).run().status == 0;
    if !is_there {
        skip(&format!("Python's {module} is not installed"));
    }
    is_there
}

#[track_caller]
fn assert_wipe_goes_back(bench: &Bench, postgres: &Postgres, command: &str) {
    let before = dump(postgres);
    session(bench, command);
    assert_ne!(dump(postgres), before);
    shim(bench, "changes").expect_stdout("database shop").expect_stdout("table orders");
    shim(bench, "undo --external").expect_status(0);
    assert_eq!(dump(postgres), before);
}

#[test]
fn all_of_a_database_goes_back_exactly_and_no_password_is_kept() {
    let Some((bench, postgres)) = project() else { return };
    postgres.sql(
        "set role app; create schema sales; create type sales.mood as enum ('ok');
         create table sales.\"Odd name\"(mood sales.mood, id int generated always as identity);
         insert into sales.\"Odd name\" values ('ok'); create view recent as table orders;
         select lo_from_bytea(0, 'bytes'); alter database shop set timezone = 'Asia/Tokyo'",
    );
    let sql = "drop schema sales cascade; drop table orders cascade; create table junk(x int); \
               alter database shop reset timezone; select lo_unlink(oid) from pg_largeobject_metadata";
    assert_wipe_goes_back(&bench, &postgres, &format!("{PSQL} '{sql}'"));
    assert_eq!(postgres.sql("insert into orders(note) values ('x') returning id"), "51");
    assert_eq!(bench.command("grep").args(["-r", PASSWORD, "../.hermes"]).run().status, 1);
}

#[test]
fn steps_go_back_one_by_one_and_forward_again() {
    let Some((bench, postgres)) = project() else { return };
    session(&bench, &format!("{PSQL} 'delete from orders where id > 20'"));
    session(&bench, &format!("{PSQL} 'delete from orders where id > 5'"));
    shim(&bench, "undo").expect_status(10);
    assert_eq!(postgres.orders(), "5");
    for (command, orders) in [("undo", "20"), ("undo", "50"), ("redo", "20"), ("redo", "5")] {
        shim(&bench, &format!("{command} --external")).expect_status(0);
        assert_eq!(postgres.orders(), orders);
    }
}

#[test]
fn rows_since_are_left_alone_and_kept_if_forced() {
    let Some((bench, postgres)) = project() else { return };
    session(&bench, &format!("{PSQL} 'delete from orders where id > 5'"));
    postgres.sql("insert into orders(note) values ('x')");
    shim(&bench, "undo --external").expect_status(10);
    assert_eq!(postgres.orders(), "6");
    shim(&bench, "undo --external --force").expect_status(0);
    assert_eq!(postgres.orders(), "50");
    shim(&bench, "redo --external").expect_status(0);
    assert_eq!(postgres.orders(), "6");
}

#[test]
fn a_database_that_was_dropped_through_the_socket_comes_back() {
    let Some((bench, postgres)) = project() else { return };
    let dropdb = format!("dropdb -h {} -p {} -U app shop", postgres.socket_folder(), postgres.port);
    let before = dump(&postgres);
    session(&bench, &dropdb);
    shim(&bench, "changes").expect_stdout("dropped");
    shim(&bench, "undo --external").expect_status(0);
    assert_eq!(dump(&postgres), before);
}

#[test]
fn nothing_is_dropped_unless_the_dump_loads() {
    let Some((bench, postgres)) = project() else { return };
    postgres.sql("create role reader; grant select on orders to reader");
    session(
        &bench,
        &format!("{PSQL} 'revoke all on orders from reader; delete from orders where id > 5'"),
    );
    postgres.sql("drop role reader");
    let before = dump(&postgres);
    let done = shim(&bench, "undo --external");
    assert!(done.status != 0 && (done.stdout + &done.stderr).contains("reader"));
    assert_eq!(dump(&postgres), before);
}

#[test]
fn neither_reading_nor_a_database_that_is_not_saved_stops_an_undo() {
    let Some((bench, postgres)) = project() else { return };
    let read = format!("{PSQL} 'update orders set note = note where id = 1'");
    session(&bench, "echo new >data/precious");
    session(&bench, &read);
    bench.write("~/.hermes/shim.yaml", "undo: {max_copy: 1MB}");
    session(&bench, &read);
    shim(&bench, "changes").expect_stdout("not saved").expect_stdout("undo.max_copy");
    bench.write("~/.hermes/shim.yaml", "undo: {databases: false}");
    session(&bench, &format!("{PSQL} 'delete from orders where id > 5'"));
    shim(&bench, "undo").expect_status(0);
    assert_eq!(bench.read("data/precious"), "a day's work\n");
    assert_eq!(postgres.orders(), "5");
}

#[test]
fn a_lock_holds_up_no_program() {
    let Some((bench, postgres)) = project() else { return };
    let locking = ["-Xc", "begin; lock table orders; select pg_sleep(600)"];
    let _holder = postgres.client("psql", "shop").args(locking).start();
    let locks = "select count(*) from pg_locks where relation = 'orders'::regclass";
    wait_for("the lock", || (postgres.sql(locks) == "1").then_some(()));
    session(&bench, &format!("{PSQL} 'select 1'"));
    shim(&bench, "changes").expect_stdout("not saved").expect_stdout("lock");
}

#[test]
fn nothing_is_dumped_through_a_relay() {
    let Some((bench, postgres)) = project() else { return };
    let relay = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = relay.local_addr().unwrap().port();
    bench.write(
        ".env",
        format!(
            "DATABASE_URL={}",
            postgres.url().replace(&postgres.port.to_string(), &port.to_string())
        ),
    );
    session(&bench, &format!("bash -c 'exec 3<>/dev/tcp/127.0.0.1/{port}'"));
    shim(&bench, "changes").expect_stdout("may pass it on");
    relay.set_nonblocking(true).unwrap();
    assert_eq!(relay.incoming().map_while(Result::ok).count(), 1);
}

#[test]
fn psycopg_and_a_django_migration() {
    let Some((bench, postgres)) = project() else { return };
    if !has_python_module(&bench, "psycopg2, django") {
        return;
    }
    let settings = format!(
        "SECRET_KEY = 'x'\nINSTALLED_APPS = ['shop']\nDATABASES = {{'default': dict(ENGINE='django.db.backends.postgresql', \
         NAME='shop', USER='app', PASSWORD='{PASSWORD}', HOST='127.0.0.1', PORT={})}}",
        postgres.port
    );
    bench.write("settings.py", settings);
    bench.write("shop/__init__.py", "");
    bench.write("shop/migrations/__init__.py", "");
    let migration = "from django.db import migrations\nclass Migration(migrations.Migration):\n    \
                     operations = [migrations.RunSQL('alter table orders drop column note')]\n";
    bench.write("shop/migrations/0001_initial.py", migration);
    assert_wipe_goes_back(
        &bench,
        &postgres,
        "/usr/bin/python3 -Bm django migrate --settings settings",
    );
}

#[test]
fn node_postgres() {
    require!("npm");
    let Some((bench, postgres)) = project() else { return };
    let modules =
        std::process::Command::new("npm").args(["root", "--global"]).run().stdout.trim().to_owned();
    if !std::path::Path::new(&modules).join("pg").is_dir() {
        return skip("node-postgres is not installed (npm install --global pg)");
    }
    let script = "const pool = new (require('pg').Pool)({connectionString: process.env.DATABASE_URL});\n\
                  Promise.all([1, 2, 3].map(n => pool.query(`delete from orders where id % 4 = ${n}`))).then(() => pool.end())";
    bench.write("seed.js", script);
    assert_wipe_goes_back(
        &bench,
        &postgres,
        &format!(". ./.env; NODE_PATH={modules} node seed.js"),
    );
}

#[test]
fn a_static_go_program() {
    require!("go");
    if !std::path::Path::new("/usr/share/gocode/src/github.com/lib/pq").is_dir() {
        return skip("golang-github-lib-pq-dev is not installed");
    }
    let Some((bench, postgres)) = project() else { return };
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/wipe.go");
    // The cache outlives the test, as to build Go's own library takes long.
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/go");
    bench.sh(&format!("GOCACHE={cache} CGO_ENABLED=0 GO111MODULE=off GOPATH=/usr/share/gocode go build -o ~/wipe {source}"
    ));
    assert_wipe_goes_back(&bench, &postgres, ". ./.env; ~/wipe");
}

#[test]
fn what_a_pool_writes_later_is_listed_and_goes_back_under_it() {
    let Some((bench, postgres)) = project() else { return };
    if !has_python_module(&bench, "psycopg2") {
        return;
    }
    let server = "import os, psycopg2, time\n\
                  def wait(name):\n    while not os.path.exists(name) and os.path.exists('.env'): time.sleep(0.02)\n\
                  db = psycopg2.connect(os.environ['DATABASE_URL']); db.autocommit = True\n\
                  os.mkdir('../../tmp/connected'); wait('go'); db.cursor().execute('delete from orders where id > 5')\n\
                  wait('stop')";
    bench.write("server.py", server);
    let command =
        format!(". ./.env; /usr/bin/python3 server.py & {}", until("../../tmp/connected"));
    let agent = format!(
        "import os, subprocess; subprocess.run(['sh', '-c', {command:?}]); os.mkdir('../../tmp/idle'); os.system({:?})",
        until("stop")
    );
    let running = bench.shim(&["exec", "--", "/usr/bin/python3", "-c", &agent]).start();
    bench.await_file("../../tmp/idle");
    assert!(!shim(&bench, "changes").stdout.contains("table orders"));
    bench.write("go", "");
    wait_for("the delete", || (postgres.orders() == "5").then_some(()));
    let steps = shim(&bench, "changes").expect_stdout("50 → 5 rows");
    shim(&bench, "undo --external --step 1").expect_status(0);
    assert_eq!(postgres.orders(), "50", "{steps:#?}");
    bench.write("stop", "");
    running.finish().expect_status(0);
}
