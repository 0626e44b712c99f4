//! The logins that a process or a project has: in arguments, variables and `.env` files.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use percent_encoding::percent_decode_str;

use super::Engine;
use crate::base::dotenv;

const ENV_FILES: [&str; 8] = [
    ".env",
    ".env.local",
    ".env.development",
    ".env.development.local",
    ".env.test",
    ".env.test.local",
    ".env.production",
    "prisma/.env",
];
/// The options of PostgreSQL's clients that take a value, but for those of a login.
const OTHER_VALUE_OPTIONS: [&str; 18] = [
    "-c",
    "--command",
    "-f",
    "--file",
    "-v",
    "--set",
    "-o",
    "--output",
    "-F",
    "-P",
    "-R",
    "-T",
    "-L",
    "-O",
    "-E",
    "-j",
    "-n",
    "--maintenance-db",
];

type Variables = BTreeMap<String, String>;

/// What is not given is left to the client's defaults.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Login {
    pub engine: Option<Engine>,
    /// A name, an address, or the folder of a socket.
    pub host: Option<String>,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: Option<String>,
    /// It stands in the program's arguments, so it is surely the one in use.
    pub is_argument: bool,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {:?}:{:?}/{:?}", self.user, self.host, self.port, self.database)
    }
}

/// The most specific first.
#[derive(Debug, Default)]
pub struct Logins(Vec<Login>);

impl Logins {
    pub fn of_process(
        program: &str,
        argv: &[Vec<u8>],
        env: &[(OsString, OsString)],
        folders: &[&Path],
    ) -> Self {
        let as_text = |(name, value): &(OsString, OsString)| {
            Some((name.to_str()?.to_owned(), value.to_str()?.to_owned()))
        };
        let variables: Variables = env.iter().filter_map(as_text).collect();
        let words: Vec<_> = argv.iter().skip(1).map(|word| String::from_utf8_lossy(word)).collect();
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        let mut logins = Vec::new();
        if let Some(engine) = Engine::of_client(program.as_bytes()) {
            logins.push(Login::of_client(engine, &words));
        }
        for word in &words {
            let pieces = word.split(|c: char| c.is_whitespace() || "'\"`".contains(c));
            // An option's name may stand before a URL.
            let urls = pieces.map(|piece| match piece.split_once('=') {
                Some((name, value)) if !name.contains("://") => value,
                _ => piece,
            });
            logins.extend(urls.flat_map(Login::of_url));
        }
        for login in &mut logins {
            login.is_argument = true;
            login.complete_from(&variables);
        }
        logins.extend(of_variables(&variables));
        logins.extend(Self::of_project(folders).0);
        Self(logins)
    }

    pub fn of_project(folders: &[&Path]) -> Self {
        let mut logins = Vec::new();
        for (index, folder) in folders.iter().enumerate() {
            if folder.is_absolute() && !folders[..index].contains(folder) {
                for name in ENV_FILES {
                    logins.extend(of_variables(&dotenv::variables_in(&folder.join(name))));
                }
            }
        }
        Self(logins)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Login> {
        self.0.iter()
    }
}

fn of_variables(variables: &Variables) -> Vec<Login> {
    let mut logins = Vec::new();
    let mut prefixes = Vec::new();
    for (name, value) in variables {
        logins.extend(Login::of_url(value));
        logins.extend(Login::of_keywords(value));
        let mut stems = ["HOST", "PORT", "NAME", "DATABASE", "DB"].iter();
        if let Some(prefix) = stems.find_map(|field| name.strip_suffix(field))
            && !prefixes.contains(&prefix)
        {
            prefixes.push(prefix);
        }
    }
    for login in &mut logins {
        login.complete_from(variables);
    }
    logins.extend(prefixes.iter().filter_map(|prefix| Login::of_group(prefix, variables)));
    logins
}

impl Login {
    /// One login for each host that the URL lists.
    fn of_url(url: &str) -> Vec<Self> {
        let Some((scheme, rest)) = url.split_once("://") else { return Vec::new() };
        let Some(engine) = Engine::of_scheme(scheme.as_bytes()) else { return Vec::new() };
        let decoded = |text: &str| {
            (!text.is_empty()).then(|| percent_decode_str(text).decode_utf8_lossy().into_owned())
        };
        let (rest, query) = rest.split_once(['?', ';']).unwrap_or((rest, ""));
        let (account, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
        let of_host = |host: &str| {
            let with_port = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
            let (host, port) = with_port.unwrap_or((host, ""));
            let mut login = Self {
                engine: Some(engine),
                host: decoded(host.trim_matches(['[', ']'])),
                port: port.parse().ok(),
                user: decoded(user),
                password: decoded(password),
                database: decoded(database),
                is_argument: false,
            };
            for (key, value) in form_urlencoded::parse(query.as_bytes()) {
                login.set(&key, &value);
            }
            login
        };
        hosts.split(',').map(of_host).collect()
    }

    /// libpq's `host=localhost dbname=shop`.
    fn of_keywords(text: &str) -> Option<Self> {
        let mut login = Self { engine: Some(Engine::Postgres), ..Self::default() };
        let mut rest = text.trim_start();
        while let Some((key, after)) = rest.split_once('=') {
            let quoted = after.strip_prefix('\'').and_then(|inner| inner.split_once('\''));
            let (value, after) = quoted.or(after.split_once(' ')).unwrap_or((after, ""));
            login.set(key.trim(), value);
            rest = after;
        }
        login.database.is_some().then_some(login)
    }

    /// Variables that belong together, such as `PGHOST` and `PGUSER`, or `DB_HOST` and `DB_NAME`.
    fn of_group(prefix: &str, variables: &Variables) -> Option<Self> {
        let field = |names: &[&str]| {
            let mut values =
                names.iter().filter_map(|name| variables.get(&format!("{prefix}{name}")));
            values.find(|value| !value.is_empty()).cloned()
        };
        let lowercase = prefix.to_lowercase();
        let words: Vec<&str> = lowercase.split('_').collect();
        let by_name = |word: &&str| match *word {
            "pg" => Some(Engine::Postgres),
            word => Engine::of_scheme(word.as_bytes()),
        };
        let by_driver = || {
            let driver = field(&["CONNECTION", "ENGINE", "DIALECT", "DRIVER"])?;
            Engine::of_scheme(driver.rsplit('.').next()?.as_bytes())
        };
        let engine = words.iter().find_map(by_name).or_else(by_driver);
        if engine.is_none() && !words.iter().any(|word| matches!(*word, "db" | "database" | "sql"))
        {
            return None;
        }
        Some(Self {
            engine,
            host: field(&["HOST", "HOSTNAME", "SERVER"]),
            port: field(&["PORT"]).and_then(|port| port.parse().ok()),
            user: field(&["USER", "USERNAME"]),
            password: field(&["PASSWORD", "PASS"]),
            database: field(&["DATABASE", "NAME", "DB"]),
            is_argument: false,
        })
    }

    /// The arguments of a server's own client. Of other servers' only the host matters.
    fn of_client(engine: Engine, words: &[&str]) -> Self {
        let mut login = Self { engine: Some(engine), ..Self::default() };
        let mut operands = Vec::new();
        let mut words = words.iter().copied();
        while let Some(word) = words.next() {
            let Some((option, attached)) = split_option(word) else {
                operands.push(word);
                continue;
            };
            let key = match (option.as_str(), engine) {
                ("-h" | "--host", _) => "host",
                ("--port", _)
                | ("-P", Engine::Mysql)
                | ("-p", Engine::Postgres | Engine::Redis) => "port",
                ("-U" | "--username", _) => "user",
                ("-d" | "--dbname", _) => "dbname",
                (other, _) if OTHER_VALUE_OPTIONS.contains(&other) => "",
                _ => continue,
            };
            login.set(key, attached.or_else(|| words.next()).unwrap_or_default());
        }
        login.database = login.database.or(operands.first().map(ToString::to_string));
        // A whole login may stand in the place of the database's name.
        let name = login.database.as_deref().unwrap_or_default();
        match Self::of_url(name).into_iter().next().or_else(|| Self::of_keywords(name)) {
            Some(inner) => inner.or(login),
            None => login,
        }
    }

    fn set(&mut self, key: &str, value: &str) {
        match key {
            "host" | "hostaddr" => self.host = Some(value.to_owned()),
            "port" => self.port = value.parse().ok(),
            "user" => self.user = Some(value.to_owned()),
            "password" => self.password = Some(value.to_owned()),
            "dbname" => self.database = Some(value.to_owned()),
            _ => {}
        }
    }

    /// PostgreSQL's drivers take what a login leaves out from `PGUSER` and its kin.
    fn complete_from(&mut self, variables: &Variables) {
        if self.engine == Some(Engine::Postgres)
            && let Some(defaults) = Self::of_group("PG", variables)
        {
            *self = self.clone().or(defaults);
        }
    }

    fn or(self, defaults: Self) -> Self {
        Self {
            host: self.host.or(defaults.host),
            port: self.port.or(defaults.port),
            user: self.user.or(defaults.user),
            password: self.password.or(defaults.password),
            database: self.database.or(defaults.database),
            ..self
        }
    }
}

/// An option, and the value that is attached to it. Of `-Atc`, the option is the first that takes one.
fn split_option(word: &str) -> Option<(String, Option<&str>)> {
    if word.starts_with("--") {
        let (name, value) = word.split_once('=').unzip();
        return Some((name.unwrap_or(word).to_owned(), value));
    }
    let letters = word.strip_prefix('-')?;
    let takes_value = |&(_, letter): &(usize, char)| {
        "hpUd".contains(letter) || OTHER_VALUE_OPTIONS.contains(&format!("-{letter}").as_str())
    };
    Some(match letters.char_indices().find(takes_value) {
        Some((at, letter)) => {
            (format!("-{letter}"), Some(&letters[at + 1..]).filter(|value| !value.is_empty()))
        }
        None => (word.to_owned(), None),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each login as `user:password@host:port/database`.
    fn logins(command: &str, env: &[(&str, &str)]) -> Vec<String> {
        let argv: Vec<Vec<u8>> = command.split('|').map(Into::into).collect();
        let env: Vec<_> = env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let found = Logins::of_process(command.split('|').next().unwrap(), &argv, &env, &[]);
        let shown = |login: &Login| {
            let [user, password, host, database] =
                [&login.user, &login.password, &login.host, &login.database]
                    .map(|field| field.clone().unwrap_or_default());
            format!("{user}:{password}@{host}:{}/{database}", login.port.unwrap_or(0))
        };
        found.iter().map(shown).collect()
    }

    #[test]
    fn a_login_reads_the_same_however_it_is_given() {
        let expected = "app:p@ss@db:7001/shop";
        for value in [
            "postgres://app:p%40ss@db:7001/shop?sslmode=disable",
            "postgresql+asyncpg://app:p@ss@db:7001/shop",
            "jdbc:postgresql://db:7001/shop?user=app&password=p%40ss",
            "host=db port=7001 user=app password='p@ss' dbname=shop",
        ] {
            assert_eq!(logins("app", &[("ANY", value)]), [expected], "{value}");
        }
        for prefix in ["PG", "DB_", "POSTGRES_", "TEST_DATABASE_"] {
            let names =
                ["HOST", "PORT", "USER", "PASSWORD", "DATABASE"].map(|it| format!("{prefix}{it}"));
            let env: Vec<_> = names
                .iter()
                .map(String::as_str)
                .zip(["db", "7001", "app", "p@ss", "shop"])
                .collect();
            assert_eq!(logins("app", &env), [expected], "{prefix}");
        }
        for command in [
            "psql|-h|db|-p7001|--username=app|-Atc|table t|shop",
            "psql|-qdshop|--host|db|--port|7001|-U|app",
            "psql|-U|app|postgres://db:7001/shop",
            "dropdb|--force|-h|db|-p|7001|-U|app|shop",
            "migrate|--url=postgres://app@db:7001/shop",
        ] {
            assert_eq!(logins(command, &[("PGPASSWORD", "p@ss")])[0], expected, "{command}");
        }
    }

    #[test]
    fn other_settings_are_no_logins() {
        let env = [("HOST", "h"), ("PORT", "3000"), ("SMTP_HOST", "m"), ("API", "http://h:1/x")];
        assert_eq!(logins("app|-h|x", &env), [""; 0]);
    }
}
