//! A PostgreSQL server of the test's own, on a free loopback port.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use super::{Background, Bench, Done, Run, skip, wait_for, which};

pub const PASSWORD: &str = "s3cret-w0rd";

/// It has the database `shop`, whose owner `app` is no superuser and needs a password, with 50 orders.
pub struct Postgres {
    pub port: u16,
    pub programs: PathBuf,
    folder: tempfile::TempDir,
    server: Background,
}

impl Postgres {
    /// `None`, with the test named as skipped, if the server is not installed.
    pub fn start(bench: &Bench) -> Option<Self> {
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let debians =
            versions.map(|version| version.path().join("bin/initdb")).filter(|it| it.is_file());
        let Some(initdb) = debians.max().or_else(|| which("initdb")) else {
            skip("postgresql is not installed");
            return None;
        };
        let programs = initdb.parent().unwrap().to_owned();
        let folder = tempfile::Builder::new().prefix("hs-pg").tempdir_in("/tmp").unwrap();
        let is_root = nix::unistd::geteuid().is_root();
        if is_root {
            std::os::unix::fs::chown(folder.path(), Some(65534), Some(65534)).unwrap();
        }
        let as_server = |program: &str| {
            let mut command = bench.command("setpriv");
            if is_root {
                command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
            }
            command.arg(programs.join(program)).current_dir(folder.path()).args(["-D", "data"]);
            command
        };
        let options = ["-N", "-U", "admin", "--auth-local=trust", "--auth-host=scram-sha-256"];
        as_server("initdb").args(options).run().expect_status(0);
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = as_server("postgres");
        server.args([
            "-F",
            "-h",
            "127.0.0.1",
            "-p",
            &port.to_string(),
            "-c",
            "autovacuum=off",
            "-k",
        ]);
        let server = server.arg(folder.path()).start();
        let postgres = Self { port, programs, folder, server };
        wait_for("the server", || {
            (postgres.try_sql("postgres", "select").status == 0).then_some(())
        });
        postgres
            .try_sql("postgres", &format!("create role app login createdb password '{PASSWORD}'"));
        postgres.try_sql("postgres", "create database shop owner app").expect_status(0);
        postgres.sql(
            "set role app; create table orders(id serial primary key, note varchar(9) check (note in ('n', 'x')));
             insert into orders(note) select 'n' from generate_series(1, 50)",
        );
        Some(postgres)
    }

    pub fn url(&self) -> String {
        format!("postgresql://app:{PASSWORD}@127.0.0.1:{}/shop", self.port)
    }

    pub fn socket_folder(&self) -> &str {
        self.folder.path().to_str().unwrap()
    }

    /// One of the server's clients, as its superuser and outside every session.
    pub fn client(&self, program: &str, database: &str) -> Command {
        let mut client = Command::new(self.programs.join(program));
        client.env_clear().env("PGHOST", self.folder.path()).env("PGPORT", self.port.to_string());
        client.env("PGUSER", "admin").env("PGDATABASE", database);
        client
    }

    pub fn try_sql(&self, database: &str, sql: &str) -> Done {
        self.client("psql", database).args(["-XAtqc", sql]).run()
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.try_sql("shop", sql).expect_status(0).stdout.trim().to_owned()
    }

    pub fn orders(&self) -> String {
        self.sql("select count(*) from orders")
    }
}

impl Drop for Postgres {
    /// SIGQUIT ends its other processes too, and frees its shared memory.
    fn drop(&mut self) {
        super::send_signal(self.server.child.id() as i32, nix::sys::signal::Signal::SIGQUIT);
        let _ = self.server.child.wait();
    }
}
