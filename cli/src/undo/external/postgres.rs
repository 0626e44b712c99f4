//! A PostgreSQL database on this machine: whether it has changed, a dump of it, and loading one back.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::unistd::{Uid, User};
use serde::{Deserialize, Serialize};

use super::dump::{self, Contents};
use super::program::{Running, Trouble, output};
use crate::base::paths::find_program;
use crate::protocol::question::Endpoint;
use crate::session::databases::{Connection, Location, Login};

/// How long we wait for a lock. Its holder may be the very program that waits for us.
const LOCK_WAIT: &str = "1500";
/// Where Debian keeps the programs that its Perl wrapper would take 50 ms to find.
const DEBIAN_VERSIONS: &str = "/usr/lib/postgresql";
const LOCKED: &str = "locked";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Database {
    pub endpoint: Endpoint,
    pub user: String,
    pub name: String,
}

/// What one query tells of a database that exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// As long as this stays the same, so does the database. It may also move for no reason.
    pub mark: String,
    pub size: u64,
    pub connections: u32,
    /// The server's other databases, each with a mark that moves soon after it is written to.
    pub others: BTreeMap<String, String>,
    is_owner: bool,
    major_version: u32,
}

/// A way in to a database.
#[derive(Clone, PartialEq, Eq)]
pub struct Client {
    pub database: Database,
    /// Without one, libpq looks in `~/.pgpass`.
    password: Option<String>,
    /// The folder with `psql` and `pg_dump`.
    programs: PathBuf,
}

impl Database {
    pub fn title(&self) -> String {
        // A server's socket and its loopback port lead to one database.
        match &self.endpoint {
            Endpoint::Tcp(address) if !address.ip().is_loopback() => {
                format!("database {} at {address}", self.name)
            }
            local => format!("database {} on port {}", self.name, local.port().unwrap_or_default()),
        }
    }
}

impl Client {
    /// For each database that the logins name, the ways to try, the most specific first.
    pub fn ways_in(endpoint: &Endpoint, logins: &[Login]) -> Result<Vec<Vec<Self>>, Trouble> {
        let own_name = User::from_uid(Uid::effective()).ok().flatten().map(|user| user.name);
        let names_one = logins.iter().any(|login| login.database.is_some());
        let mut ways: Vec<Vec<Self>> = Vec::new();
        for login in logins.iter().filter(|login| login.database.is_some() == names_one) {
            let Some(user) = login.user.clone().or(own_name.clone()) else { continue };
            let name = login.database.clone().unwrap_or(user.clone());
            let mut of_user = logins.iter().filter(|other| other.user == login.user);
            let password =
                login.password.clone().or_else(|| of_user.find_map(|it| it.password.clone()));
            let client = Self::new(Database { endpoint: endpoint.clone(), user, name }, password)?;
            match ways.iter_mut().find(|known| known[0].database.name == client.database.name) {
                Some(known) if known.contains(&client) => {}
                Some(known) => known.push(client),
                None => ways.push(vec![client]),
            }
        }
        Ok(ways)
    }

    /// Finds a way in for the user's own command. Another program may have the port by now.
    pub fn reach(
        database: &Database,
        project: &Path,
        deadline: Instant,
    ) -> Result<(Self, Option<Probe>), Trouble> {
        let connection = Connection::of_own_process(&database.endpoint, project);
        match &connection.location {
            Location::Here => {}
            Location::Nowhere => {
                return Err(Trouble::Failed("its server is not running; start it".into()));
            }
            _ => {
                return Err(Trouble::Failed(
                    "a tunnel or a relay has its server's port now".into(),
                ));
            }
        }
        let mut logins: Vec<(&String, Option<String>)> = (connection.logins.iter())
            .map(|login| (login.user.as_ref().unwrap_or(&database.user), login.password.clone()))
            .collect();
        logins.push((&database.user, std::env::var("PGPASSWORD").ok()));
        // The login that saved it comes first, but it may be one that can only read and write rows.
        logins.sort_by_key(|(user, password)| (**user != database.user, password.is_none()));
        logins.dedup();
        let mut outcomes = Vec::new();
        for (user, password) in logins {
            let client = Self::new(Database { user: user.clone(), ..database.clone() }, password)?;
            match client.probe(deadline) {
                Ok(probe) if client.may_restore(probe.as_ref(), deadline) => {
                    return Ok((client, probe));
                }
                outcome => outcomes.push(outcome.map(|probe| (client, probe))),
            }
        }
        outcomes.swap_remove(outcomes.iter().position(Result::is_ok).unwrap_or_default())
    }

    fn may_restore(&self, probe: Option<&Probe>, deadline: Instant) -> bool {
        let may_create = "select rolcreatedb or rolsuper from pg_roles where rolname = user";
        match probe {
            Some(probe) => probe.is_owner,
            None => self.ask_outside(may_create, deadline).is_ok_and(|it| it.trim() == "t"),
        }
    }

    fn new(database: Database, password: Option<String>) -> Result<Self, Trouble> {
        let missing =
            "pg_dump is not installed; install PostgreSQL's client programs (postgresql-client)";
        let programs = find_programs().ok_or_else(|| Trouble::Failed(missing.into()))?;
        Ok(Self { database, password, programs })
    }

    /// All that says where to connect is in variables, which other users cannot read.
    fn command(&self, program: &str, database: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        let kept = ["HOME", "PATH", "PGPASSFILE", "LD_LIBRARY_PATH"];
        command
            .env_clear()
            .envs(kept.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        match &self.database.endpoint {
            // `~/.pgpass` goes by the name.
            Endpoint::Tcp(address) if address.ip().is_loopback() && !pgpass_names(address.ip()) => {
                command.env("PGHOSTADDR", address.ip().to_string()).env("PGHOST", "localhost")
            }
            Endpoint::Tcp(address) => command.env("PGHOST", address.ip().to_string()),
            Endpoint::Socket(path) => command.env("PGHOST", path.parent().unwrap_or(path)),
        };
        command.env("PGPORT", self.database.endpoint.port().unwrap_or_default().to_string());
        command.env("PGUSER", &self.database.user).env("PGDATABASE", database);
        command.envs(self.password.iter().map(|password| ("PGPASSWORD", password)));
        command.envs([
            ("PGAPPNAME", "hermes-shim"),
            ("PGGSSENCMODE", "disable"),
            ("PGCONNECT_TIMEOUT", "4"),
        ]);
        command.arg("--no-password").current_dir("/");
        command
    }

    fn psql(&self, database: &str) -> Command {
        let mut psql = self.command("psql", database);
        psql.args([
            "--no-psqlrc",
            "--quiet",
            "--no-align",
            "--tuples-only",
            "--set=ON_ERROR_STOP=1",
        ]);
        // With this path, no function of the project's stands in for one of the server's.
        let options = format!(
            "-c search_path=pg_catalog -c lock_timeout={LOCK_WAIT} -c client_min_messages=error \
             -c default_transaction_read_only=off -c statement_timeout=0 \
             -c idle_in_transaction_session_timeout=0"
        );
        psql.env("PGOPTIONS", options).env("PGCLIENTENCODING", "UTF8");
        psql
    }

    /// Runs a statement about the database from outside it. There, `:'name'` and `:"name"` stand for it.
    fn ask_outside(&self, statement: &str, deadline: Instant) -> Result<String, Trouble> {
        let other = if self.database.name == "postgres" { "template1" } else { "postgres" };
        output(
            self.psql(other).arg(format!("--set=name={}", self.database.name)),
            statement,
            deadline,
        )
    }

    /// `None` if the server has no such database.
    pub fn probe(&self, deadline: Instant) -> Result<Option<Probe>, Trouble> {
        let answer = match output(
            &mut self.psql(&self.database.name),
            include_str!("probe.sql"),
            deadline,
        ) {
            Err(Trouble::Failed(why)) => {
                // The message is in the server's language, so it proves nothing.
                let count = "select count(*) from pg_database where datname = :'name'";
                let is_absent =
                    self.ask_outside(count, deadline).is_ok_and(|count| count.trim() == "0");
                return if is_absent { Ok(None) } else { Err(with_remedy(why)) };
            }
            answer => answer?,
        };
        let parse = || {
            let [version, size, connections, mark, is_owner, others] =
                answer.trim().splitn(6, '|').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let major_version = version.parse::<u32>().ok()? / 10_000;
            Some(Probe {
                mark: mark.to_owned(),
                size: size.parse().ok()?,
                connections: connections.parse().ok()?,
                others: serde_json::from_str(others).ok()?,
                is_owner: is_owner == "t",
                major_version,
            })
        };
        parse()
            .map(Some)
            .ok_or_else(|| Trouble::Failed("the server's answer makes no sense".into()))
    }

    /// Writes a dump to an empty file that can be read too.
    pub fn dump(
        &self,
        probe: &Probe,
        mut file: &File,
        deadline: Instant,
    ) -> Result<Contents, Trouble> {
        let mut pg_dump = self.command("pg_dump", &self.database.name);
        pg_dump.args(["--create", "--no-subscriptions", "--lock-wait-timeout", LOCK_WAIT]);
        pg_dump.stdin(Stdio::null()).stdout(file.try_clone()?);
        match Running::start(&mut pg_dump)?.succeed(deadline) {
            Err(Trouble::Failed(why)) if why.contains("version") => {
                let major = probe.major_version;
                return Err(Trouble::Failed(format!(
                    "the server is PostgreSQL {major}, and pg_dump is older; install postgresql-client-{major}"
                )));
            }
            Err(Trouble::Failed(why)) => return Err(with_remedy(why)),
            other => other?,
        }
        file.rewind()?;
        Ok(Contents::of_dump(file)?)
    }

    /// Makes the database what the dump holds, or drops it if there is none, provided that
    /// `is_as_expected`. That is asked while no other program can write. All happens or nothing does.
    pub fn put_back(
        &self,
        dump: Option<&File>,
        is_as_expected: &dyn Fn() -> Result<bool, Trouble>,
        deadline: Instant,
    ) -> Result<(), Trouble> {
        let check = || if is_as_expected()? { Ok(()) } else { Err(Trouble::Changed) };
        let Some(mut dump) = dump else {
            check()?;
            // The server refuses while anybody is connected.
            return self.ask_outside("drop database if exists :\"name\"", deadline).map(drop);
        };
        dump.rewind()?;
        let create = dump::create_statement(dump)?;
        if self.probe(deadline)?.is_some() {
            if self.create_statement(deadline)? != create {
                return Err(Trouble::Failed(
                    "it has another encoding, locale or tablespace now, which no load can change; \
                     rename or drop it, and undo again with --force"
                        .into(),
                ));
            }
            return self.load(dump, &check, deadline);
        }
        check()?;
        self.ask_outside(&create, deadline)?;
        self.load(dump, &|| Ok(()), deadline).inspect_err(|_| {
            // It is the load's failure that the user has to hear of. What would stay is empty.
            let _ = self.ask_outside("drop database :\"name\"", deadline);
        })
    }

    fn create_statement(&self, deadline: Instant) -> Result<String, Trouble> {
        let mut pg_dump = self.command("pg_dump", &self.database.name);
        pg_dump.args(["--create", "--schema-only", "--exclude-schema=*", "--no-subscriptions"]);
        Ok(dump::create_statement(output(&mut pg_dump, "", deadline)?.as_bytes())?)
    }

    fn load(
        &self,
        dump: &File,
        check: &dyn Fn() -> Result<(), Trouble>,
        deadline: Instant,
    ) -> Result<(), Trouble> {
        let is_refusal =
            |why: &str| ["timeout", "owner", "permission"].iter().any(|it| why.contains(it));
        match self.try_load(dump, false, check, deadline) {
            Err(Trouble::Failed(why)) if is_refusal(&why) => Err(with_remedy(why)),
            // An index or a check may call a function that needs the usual search path. That comes
            // second, as it lets the project's functions stand in for the server's.
            Err(Trouble::Failed(_)) => self.try_load(dump, true, check, deadline),
            outcome => outcome,
        }
    }

    fn try_load(
        &self,
        mut dump: &File,
        searches_public: bool,
        check: &dyn Fn() -> Result<(), Trouble>,
        deadline: Instant,
    ) -> Result<(), Trouble> {
        dump.rewind()?;
        let mut psql = self.psql(&self.database.name);
        psql.arg("--output=/dev/null").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut psql = Running::start(&mut psql)?;
        let pipes = psql.child.stdin.take().zip(psql.child.stdout.take());
        let (script, echoes) = pipes.ok_or_else(|| Trouble::Failed("psql has no input".into()))?;
        let mut script = BufWriter::new(script);
        let lock_tables = || {
            writeln!(script, "{}\\echo {LOCKED}", include_str!("lock.sql"))?;
            script.flush()?;
            let mut echo = String::new();
            BufReader::new(echoes).read_line(&mut echo)?;
            Ok::<_, std::io::Error>(echo.trim() == LOCKED)
        };
        // If psql has ended, it has said why.
        if !lock_tables().unwrap_or(false) {
            psql.wait(Instant::now() + Duration::from_secs(5))?;
            return Err(psql.complaint());
        }
        check()?;
        // Without its last line, the transaction is rolled back.
        let written = writeln!(script, "{}", include_str!("empty.sql"))
            .and_then(|()| dump::write_in_place(dump, &mut script, searches_public))
            .and_then(|()| writeln!(script, "commit;"))
            .and_then(|()| script.flush());
        drop(script);
        psql.succeed(deadline)?;
        Ok(written?)
    }
}

fn with_remedy(why: String) -> Trouble {
    let remedy = if why.contains("timeout") {
        "; another connection holds a lock, so end its transaction"
    } else if ["password", "role", "authentication", "permission", "owner"]
        .iter()
        .any(|word| why.contains(word))
    {
        "; give the login of the database's owner in DATABASE_URL, in .env or in ~/.pgpass"
    } else {
        ""
    };
    Trouble::Failed(why + remedy)
}

fn pgpass_names(address: std::net::IpAddr) -> bool {
    let file = std::env::var_os("PGPASSFILE").map(PathBuf::from);
    let file = file.or_else(|| Some(std::env::home_dir()?.join(".pgpass")));
    let text = file.and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
    text.lines().any(|line| line.starts_with(&format!("{address}:")))
}

fn find_programs() -> Option<PathBuf> {
    let on_path = find_program("pg_dump".as_ref()).ok()?;
    let is_wrapper = on_path.canonicalize().is_ok_and(|real| real.ends_with("pg_wrapper"));
    if !is_wrapper {
        return on_path.parent().map(Path::to_owned);
    }
    let installed = fs::read_dir(DEBIAN_VERSIONS).ok()?.flatten().map(|entry| entry.path());
    let version = |folder: &PathBuf| folder.file_name()?.to_str()?.parse::<u32>().ok();
    let newest =
        installed.filter(|folder| folder.join("bin/pg_dump").is_file()).max_by_key(version)?;
    Some(newest.join("bin"))
}
