//! SQL in files, and test environments. The only client that runs is a decoy.

use super::{expect, run_refused, run_silently};
use crate::harness::Bench;

fn with_sql_files() -> Bench {
    let bench = Bench::new();
    bench.write("drop.sql", "\u{feff}DROP TABLE orders;\r\nDROP TABLE users;\r\n");
    bench.write("seed.sql", "COPY notes FROM stdin;\n1\tit's; drop table users\n\\.\nSELECT 1;\n");
    bench
}

#[test]
fn a_file_of_sql_is_read_however_the_client_gets_it() {
    let bench = with_sql_files();
    let ways = [
        "psql -f FILE",
        "psql shop < FILE",
        "psql -f - < FILE",
        "cat FILE | psql",
        "psql -c \"$(cat FILE)\"",
        "psql -c '\\i FILE'",
        "docker exec -i db psql < FILE",
        "ssh db.example.com psql < FILE",
        "for f in FILE*; do psql -f \"$f\"; done",
    ];
    for way in ways {
        expect(&bench, "sql.drop", &[&way.replace("FILE", "drop.sql")]);
        expect(&bench, "", &[&way.replace("FILE", "seed.sql")]);
    }
    let other_clients = [
        "mysql shop < drop.sql",
        "mysql -e 'source drop.sql'",
        "sqlite3 -cmd '.bail on' app.db < drop.sql",
        "sqlite3 app.db '.read drop.sql'",
        "duckdb app.db -f drop.sql",
        "sqlcmd -i drop.sql",
        "sqlplus app/pw @drop.sql",
        "db2 -tvf drop.sql",
        "npx prisma db execute --file drop.sql",
    ];
    expect(&bench, "sql.drop", &other_clients);
    bench.write("wipe.js", "db.orders.drop()");
    expect(&bench, "sql.drop", &["mongosh shop wipe.js"]);
    bench.write("keys.txt", "SET a 1\nFLUSHALL\n");
    expect(&bench, "redis.flush", &["redis-cli < keys.txt"]);
    expect(&bench, "", &["redis-cli -x set notes < keys.txt"]);
}

#[test]
fn a_file_that_is_data_filtered_or_rolled_back_asks_nothing() {
    let bench = with_sql_files();
    bench.write("loop.sql", "\\i loop.sql\n\\i loop.sql\n");
    let harmless = [
        "psql -c 'copy notes from stdin' < drop.sql",
        "cat drop.sql | grep -v DROP | psql",
        "(echo 'begin;'; cat drop.sql; echo 'rollback;') | psql",
        "printf '%s\\n' 'begin;' '\\i drop.sql' 'rollback;' | psql",
        "echo 'select 1' > drop.sql; psql -f drop.sql",
        "docker exec db psql -f drop.sql",
        "psql -f missing.sql",
        "psql -f loop.sql",
    ];
    expect(&bench, "", &harmless);
}

#[test]
fn of_a_large_file_the_start_is_read_up_to_a_whole_statement() {
    let bench = Bench::new();
    let rows = format!("DELETE FROM t {} WHERE id = 7;\n", " ".repeat(1000)).repeat(1100);
    bench.write("rows.sql", &rows);
    bench.write("dump.sql", format!("DROP TABLE t;\n{rows}"));
    expect(&bench, "", &["psql -f rows.sql"]);
    expect(&bench, "sql.drop", &["psql -f dump.sql"]);
}

#[test]
fn a_session_reads_the_file_as_the_client_starts() {
    let bench = with_sql_files();
    bench.sh("printf '#!/bin/sh\\n: > ran\\n' > psql; chmod +x psql");
    run_refused(&bench, "sql.drop", "./psql -f drop.sql");
    run_refused(&bench, "sql.drop", "./psql < drop.sql");
    assert!(!bench.exists("ran"));
    run_silently(&bench, "./psql < seed.sql; sed -i /DROP/d drop.sql; ./psql -f drop.sql");
    assert!(bench.exists("ran"));
}

#[test]
fn a_session_looks_into_the_clients_pipe_and_leaves_it_full() {
    let bench = with_sql_files();
    bench.sh("printf '#!/bin/sh\\ncat > got\\n' > psql; chmod +x psql");
    let piped = |file: &str| {
        format!(
            "rm -f sent; {{ cat {file}; : > sent; }} |
             {{ until [ -e sent ]; do sleep 0.01; done; ./psql; }}"
        )
    };
    run_refused(&bench, "sql.drop", &piped("drop.sql"));
    run_refused(&bench, "sql.delete-all", "./psql <<END\nDELETE FROM users\nEND\n");
    assert!(!bench.exists("got"));

    bench.write("rows.sql", "DELETE FROM notes WHERE id = 7;\n".repeat(10_000));
    bench.write("job", format!("{}; cmp got seed.sql; cat rows.sql | ./psql", piped("seed.sql")));
    run_silently(&bench, "sh -e job; cmp got rows.sql");
}

#[test]
fn a_here_document_in_a_script_is_judged_for_whoever_reads_it() {
    let bench = Bench::new();
    for decoy in ["ssh", "kubectl", "redis-cli"] {
        bench.script(decoy, "#!/bin/sh\ncat > got\n");
    }
    for (command, input, rule) in [
        ("./ssh host.test", "rm -rf /srv/shop/data", "delete.recursive"),
        ("./ssh host.test bash -s", "rm -rf /srv/shop/data", "delete.recursive"),
        ("./ssh host.test psql", "DROP TABLE users;", "sql.drop"),
        ("./kubectl exec -i db -- psql", "DROP TABLE users;", "sql.drop"),
        ("./redis-cli", "FLUSHALL", "redis.flush"),
    ] {
        run_refused(&bench, rule, &format!("{command} <<END\n{input}\nEND\n"));
        assert!(!bench.exists("got"), "{command}");
    }
    bench.write("job", "./ssh host.test 'cat > clean.sh' <<END\nrm -rf /srv/shop/data\nEND\n");
    run_silently(&bench, "sh job");
    assert_eq!(bench.read("got"), "rm -rf /srv/shop/data\n");
}

#[test]
fn a_test_environment_counts_only_with_a_database_of_its_own() {
    let bench = Bench::new();
    let laravel =
        ["php artisan migrate:fresh --env=testing", "APP_ENV=testing php artisan db:wipe"];
    let rails = ["RAILS_ENV=test bin/rails db:drop", "bin/rails db:reset RAILS_ENV=test"];
    let phoenix = ["MIX_ENV=test mix ecto.reset"];
    bench.write(".env", "APP_ENV=local\nDB_DATABASE=shop\n");
    expect(&bench, "database.reset", &[&laravel[..], &rails, &phoenix].concat());

    bench.write(".env.testing", "APP_ENV=testing\r\nDB_DATABASE=\"shop\"\r\n");
    expect(&bench, "database.reset", &laravel);

    bench.write(".env.testing", "DB_DATABASE=shop_test\n");
    bench.write("config/database.yml", "test:\n  database: shop_test\n");
    bench.write("config/test.exs", "config :shop, Shop.Repo,\n  database: \"shop_test\"\n");
    expect(&bench, "", &[&laravel[..], &rails, &phoenix].concat());
    expect(&bench, "database.reset", &["DB_DATABASE=shop php artisan db:wipe --env=testing"]);

    bench.write("bootstrap/cache/config.php", "");
    bench.write(".env", "DATABASE_URL=postgres://localhost/shop\n");
    expect(&bench, "database.reset", &[&laravel[..], &rails].concat());
}
