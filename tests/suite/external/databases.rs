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
    let passed_over = shim(&bench, "undo --external");
    assert_eq!(postgres.orders(), "5");
    let (_, advice) = passed_over.stderr.split_once("`undo --step").expect("it names the step");
    let (rest, _) = advice.split_once('`').unwrap();
    shim(&bench, &format!("undo --step{rest}")).expect_status(0);
    assert_eq!(postgres.orders(), "50", "{steps:#?}");
    bench.write("stop", "");
    running.finish().expect_status(0);
}

#[test]
fn a_dump_is_offered_if_the_look_after_the_step_fails() {
    let Some((bench, postgres)) = project() else { return };
    session(&bench, "echo new >data/precious");
    session(&bench, &format!("{PSQL} \"delete from orders; alter role app password 'other'\""));
    postgres.sql(&format!("alter role app password '{PASSWORD}'"));
    shim(&bench, "undo --external").expect_status(10);
    assert_eq!(postgres.orders(), "0");
    shim(&bench, "undo --external --force").expect_status(0);
    assert_eq!(postgres.orders(), "50");
    assert_eq!(bench.read("data/precious"), "new\n");
}

#[test]
fn a_database_that_no_variable_names_gets_a_note() {
    let Some((bench, postgres)) = project() else { return };
    postgres.sql("create database unnamed owner app");
    postgres.sql("create database gone owner app");
    let script =
        "drop database gone;\n\\connect unnamed\ncreate table t as select 1;\n\\connect shop\n";
    bench.write("script", script);
    // The server counts a connection's writes by the time that it has ended.
    let ended = "until psql -XAtc \"select count(*) from pg_stat_activity where datname = 'unnamed'\" \
                 $DATABASE_URL | grep -qx 0; do :; done";
    session(&bench, &format!(". ./.env; psql -Xq $DATABASE_URL <script; {ended}"));
    shim(&bench, "changes").expect_stdout("database unnamed").expect_stdout("database gone");

    bench.write(".env", "");
    let login =
        format!("PGHOST=127.0.0.1 PGPORT={} PGUSER=app PGPASSWORD={PASSWORD}", postgres.port);
    session(&bench, &format!("{login} bash -c 'exec 3<>/dev/tcp/$PGHOST/$PGPORT'"));
    shim(&bench, "changes").expect_stdout("no login");
}

#[test]
fn the_owner_loads_what_another_login_has_saved() {
    let Some((bench, postgres)) = project() else { return };
    postgres.sql(&format!(
        "create role web login password '{PASSWORD}'; grant all on orders, orders_id_seq to web"
    ));
    bench.write(".env", format!("export DATABASE_URL={}", postgres.url().replace("app:", "web:")));
    session(&bench, &format!("{PSQL} 'delete from orders'"));
    let done = shim(&bench, "undo --external");
    assert!((done.stdout + &done.stderr).contains("login of the database's owner"));
    bench.write(".env", format!("DATABASE_URL={}", postgres.url()));
    shim(&bench, "undo --external").expect_status(0);
    assert_eq!(postgres.orders(), "50");
}

#[test]
fn an_index_that_needs_the_search_path_loads() {
    let Some((bench, postgres)) = project() else { return };
    postgres.sql(
        "set role app; create function norm(text) returns text immutable language sql as 'select lower($1)';
         create function key(text) returns text immutable language sql as 'select norm($1)';
         create index on orders(key(note))",
    );
    assert_wipe_goes_back(&bench, &postgres, &format!("{PSQL} 'delete from orders'"));
}

#[test]
fn a_check_that_loading_respells_is_no_change() {
    let Some((bench, postgres)) = project() else { return };
    postgres.sql("alter table orders add check (id between 1 and 1000 and note is not null)");
    session(&bench, &format!("{PSQL} 'delete from orders where id > 20'"));
    session(&bench, &format!("{PSQL} 'delete from orders where id > 5'"));
    for orders in ["20", "50"] {
        shim(&bench, "undo --external").expect_status(0);
        assert_eq!(postgres.orders(), orders);
    }
}

#[test]
fn rights_settings_and_objects_without_a_schema_go_back() {
    let Some((bench, postgres)) = project() else { return };
    postgres.sql(
        "alter role app superuser; create role ro; grant create on database shop to ro;
         create foreign data wrapper files; create cast (point as date) with inout",
    );
    let sql = "delete from orders; revoke connect on database shop from public; \
               alter database shop connection limit 9; alter role ro in database shop set work_mem = 999; \
               alter default privileges grant select on tables to ro; \
               alter default privileges revoke execute on functions from public; \
               alter database shop set default_transaction_read_only = on";
    assert_wipe_goes_back(&bench, &postgres, &format!("{PSQL} '{sql}'"));
}

#[test]
fn nothing_is_loaded_into_another_encoding() {
    let Some((bench, postgres)) = project() else { return };
    let before = dump(&postgres);
    let login = format!("-h {} -p {} -U app", postgres.socket_folder(), postgres.port);
    session(
        &bench,
        &format!("dropdb {login} shop; createdb {login} -T template0 -E LATIN1 -l C shop"),
    );
    let done = shim(&bench, "undo --external");
    assert!(done.status != 0 && (done.stdout + &done.stderr).contains("another encoding"));
    postgres.try_sql("postgres", "drop database shop").expect_status(0);
    shim(&bench, "undo --external --force").expect_status(0);
    assert_eq!(dump(&postgres), before);
}

#[test]
fn a_command_that_calls_a_server_with_a_pool_waits_for_a_version() {
    let Some((bench, postgres)) = project() else { return };
    if !has_python_module(&bench, "psycopg2") {
        return;
    }
    let server = "import os, psycopg2, socket\n\
                  db = psycopg2.connect(os.environ['DATABASE_URL']); db.autocommit = True\n\
                  door = socket.create_server(('127.0.0.1', 0)); door.settimeout(600)\n\
                  open('../../tmp/port', 'w').write(str(door.getsockname()[1])); os.mkdir('../../tmp/up')\n\
                  caller, _ = door.accept(); db.cursor().execute('delete from orders')";
    bench.write("server.py", server);
    let start = format!(". ./.env; /usr/bin/python3 server.py & {}", until("../../tmp/up"));
    let call = format!(
        "mkdir ../../tmp/calling; {}; cat </dev/tcp/127.0.0.1/$(cat ../../tmp/port)",
        until("../../tmp/call")
    );
    let agent = format!(
        "import os, subprocess\nsubprocess.run(['sh', '-c', {start:?}]); os.mkdir('../../tmp/idle')\n\
         os.system({:?}); subprocess.run(['bash', '-c', {call:?}])",
        until("../../tmp/go")
    );
    let running = bench.shim(&["exec", "--", "/usr/bin/python3", "-c", &agent]).start();
    bench.await_file("../../tmp/idle");
    shim(&bench, "changes");
    bench.write("../../tmp/go", "");
    bench.await_file("../../tmp/calling");
    // No look that began earlier is under way after this, so only the call can save the row.
    shim(&bench, "changes");
    postgres.sql("insert into orders(note) values ('x')");
    bench.write("../../tmp/call", "");
    running.finish().expect_status(0);
    shim(&bench, "changes").expect_stdout("51 → 0 rows");
}
