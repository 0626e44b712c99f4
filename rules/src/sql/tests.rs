use super::Dialect::*;
use super::Kind::*;
use super::*;

#[test]
fn destructive_statements_are_found() {
    for (dialect, text, kind, target) in [
        (Postgres, "drop table if exists public.\"My Users\" cascade", Drop, "public.My Users"),
        (Postgres, "select 1;DROP/**/SCHEMA app", Drop, "app"),
        (Postgres, "\\c app\ntruncate only orders", Truncate, "orders"),
        (Postgres, "DELETE FROM users -- WHERE id = 1", DeleteAll, "users"),
        (Postgres, "delete from t; select * from t where x", DeleteAll, "t"),
        (Postgres, "delete from t where (1=1) and true returning id", DeleteAll, "t"),
        (Postgres, "delete from t where id = 4 or 2 >= 1", DeleteAll, "t"),
        (
            Postgres,
            "with gone as (delete from t returning *) select * from gone where x",
            DeleteAll,
            "t",
        ),
        (Postgres, "with x as (select 1 where y) update t set a = 1", UpdateAll, "t"),
        (Postgres, "update t set a = (select b from u where c), d = 'where'", UpdateAll, "t"),
        (Postgres, "update t set a = NULL where A is not null", UpdateAll, "t"),
        (Postgres, "update t set b = f(1, 2), a = '' where a <> ''", UpdateAll, "t"),
        (Postgres, "update t set a = 0 where a is distinct from 0", UpdateAll, "t"),
        (MySql, "delete from t where `id` > 0", DeleteAll, "t"),
        (MySql, "delete from t where t.id != -1 and id >= 1", DeleteAll, "t"),
        (Sqlite, "delete from t where rowid is not null", DeleteAll, "t"),
        (Postgres, "delete from t where a is null or b = 1 or a is not null", DeleteAll, "t"),
        (Postgres, "delete from t where a < 5 or a >= 5", DeleteAll, "t"),
        (Postgres, "delete from t where t.a = t.a and t.b like '%%'", DeleteAll, "t"),
        (Postgres, "delete from s.t where a in (select a from s.t)", DeleteAll, "s.t"),
        (Postgres, "copy t from stdin;\n1\tit's\n\\.\ntruncate u", Truncate, "u"),
        (Postgres, "copy t from stdin; truncate u", Truncate, "u"),
        (Postgres, "drop view v cascade; create view v as select 1", Drop, "v"),
        (Postgres, "drop table v; create view v as select 1", Drop, "v"),
        (Postgres, "create index i on t (a); drop index i", Drop, "i"),
        (Mongo, "db.users.deleteMany({_id: {$exists: true}})", DeleteAll, "users"),
        (Postgres, "explain analyze delete from t", DeleteAll, "t"),
        (Postgres, "alter table t add a int, drop column b", AlterDrop, "t"),
        (Postgres, "do $x$ begin execute 'drop table t'; end $x$", Drop, "t"),
        (Postgres, "select 'drop table ' || name from tables \\gexec", Drop, ""),
        (Postgres, r"select 'a\'; drop table t; --'", Drop, "t"),
        (MySql, "/*!40000 DROP DATABASE `shop` */", Drop, "shop"),
        (MySql, "begin; truncate t; rollback", Truncate, "t"),
        (MySql, "reset master", Drop, "binary logs"),
        (Postgres, "begin; delete from t; commit; rollback", DeleteAll, "t"),
        (Postgres, "begin; delete from t; savepoint s; rollback to s; commit", DeleteAll, "t"),
        (Postgres, "create temp table t (a int); drop table t, u", Drop, "t"),
        (Postgres, "drop table t; create temp table t (a int)", Drop, "t"),
        (Generic, "create or replace database app", Drop, "app"),
        (MySql, "use shop\ndrop table t", Drop, "t"),
        (MySql, "delete from t # where id = 1", DeleteAll, "t"),
        (MySql, "select 1--1; truncate t", Truncate, "t"),
        (Sqlite, ".mode csv\nupdate [t] set a = 1", UpdateAll, "t"),
        (
            Sqlite,
            "create trigger g after insert on a begin delete from b; end; delete from c",
            DeleteAll,
            "c",
        ),
        (SqlServer, "use app delete t select 1 where a = 2", DeleteAll, "t"),
        (SqlServer, "exec('drop table t')", Drop, "t"),
        (Generic, "alter table t delete where 1", DeleteAll, "t"),
        (Mongo, "db.getSiblingDB('app').dropDatabase()", Drop, "app"),
        (Mongo, "db.users.deleteMany( { } )", DeleteAll, "users"),
        (Mongo, "db['users'].updateMany({}, {$set: {a: 1}})", UpdateAll, "users"),
        (Mongo, "db.runCommand({dropDatabase: 1})", Drop, "db"),
    ] {
        assert_eq!(
            scan(text.as_bytes(), dialect),
            [Danger { kind, target: target.into() }],
            "{text}"
        );
    }
}

#[test]
fn ordinary_statements_pass() {
    for (dialect, text) in [
        (
            Postgres,
            "select 'drop table t', \"delete\", $$truncate t$$, E'\\'; drop table t' /* a /* b */ drop table t */",
        ),
        (
            Postgres,
            "delete from t where expired; update t set a = 1 where 1 = 1 and id = 2; delete from t where 1 = 0",
        ),
        (
            Postgres,
            "delete from t where (a or 1 = 1) and (b); delete from t where id in (select 1)",
        ),
        (
            Postgres,
            "create table t (a int references u (id) on delete cascade on update set null) on commit drop",
        ),
        (
            Postgres,
            "alter table t alter a drop not null, add foreign key (a) references u on delete cascade",
        ),
        (Postgres, "insert into t values (1) on conflict (a) do update set b = 'drop table t'"),
        (
            Postgres,
            "select * from t for update; grant delete, truncate on t to u; explain delete from t",
        ),
        (Postgres, "create function f() returns void as $$ delete from t $$ language sql"),
        (
            Postgres,
            "merge into t using u on a = b when matched then update set c = 1 when not matched then delete",
        ),
        (Postgres, "begin; delete from t; drop table u; rollback"),
        (Postgres, "create temp table t as select 1; update t set a = 1; drop table t"),
        (Postgres, "delete from t where … = …"),
        (Postgres, "update t set a = '…' where a <> '…'; update t set a = 1 where a is null"),
        (Postgres, "update t set a = null where b is not null; update t set a = 1 where a <> 2"),
        (Postgres, "update t set a = null where a is not null and id = 4"),
        (Postgres, "delete from t where id > 1; delete from t where deleted_at is not null"),
        (Postgres, "delete from t where errors > 0; delete from t where id > 0 and id < 9"),
        (Postgres, "delete from t where a < 5 or a > 5; delete from t where a not like '%'"),
        (Postgres, "delete from t where a in (select a from t where b) or a in (select a from u)"),
        (Postgres, "copy t (a) from stdin;\ndrop table u; it's\n\\.\nselect 'truncate t'"),
        (Postgres, "drop trigger if exists g on t; create trigger g after insert on t execute f()"),
        (Postgres, "drop index i; create unique index if not exists i on t (a)"),
        (Mongo, "db.users.deleteMany({_id: {$ne: null}, age: 0})"),
        (MySql, "select truncate(1.5, 0), 'a\\'; drop table t'; drop temporary table t"),
        (MySql, "insert into t values (1) on duplicate key update a = 1"),
        (Sqlite, "pragma wal_checkpoint(truncate); pragma journal_mode = delete"),
        (Mongo, "db.users.deleteMany({a: 1}); print('db.users.drop()') // db.dropDatabase()"),
    ] {
        assert_eq!(scan(text.as_bytes(), dialect), [], "{text}");
    }
}

#[test]
fn shell_escapes_are_handed_back() {
    assert_eq!(
        shell_escapes(b"select '\\! a';\n\\! b; c\ncopy t to program 'd ''e'''", Postgres),
        [&b" b; c"[..], b"d 'e'"]
    );
    assert_eq!(shell_escapes(b".shell a b", Sqlite), [b"a b"]);
}

#[test]
fn each_client_names_further_files_in_its_own_way() {
    for (dialect, text) in [
        (Postgres, "select '\\i no';\n\\i 'a b.sql'\nselect 1"),
        (MySql, "use shop; SOURCE a b.sql; select source from t"),
        (MySql, "\\. a b.sql"),
        (Sqlite, ".read \"a b.sql\"\r\n"),
        (SqlServer, ":r a b.sql"),
    ] {
        let files: Vec<&str> = includes(text, dialect).iter().map(|it| it.file).collect();
        assert_eq!(files, ["a b.sql"], "{text}");
    }
}
