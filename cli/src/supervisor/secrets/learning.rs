//! Picking the secrets out of a variable or a file.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hermes_shim_rules::masking::{
    Source, is_key_helper_setting, is_random, is_secret_name, is_secret_setting,
    is_secret_url_name, is_secret_value, is_state_part, live_tokens,
};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::entries::{self, NamedValue};

/// The last line of a key may be shorter, and says too little to matter.
const SHORTEST_KEY_LINE: usize = 16;
/// Anything shorter before an `@` may be a user's name.
const SHORTEST_TOKEN: usize = 20;

#[derive(Debug)]
pub struct Candidate {
    pub name: String,
    pub value: String,
    /// With the escapes that it has where it was found.
    pub written: String,
}

#[derive(Default)]
pub struct Candidates {
    pub secrets: Vec<Candidate>,
    /// The commands from which an agent takes a key.
    pub key_helpers: Vec<String>,
}

impl Candidates {
    pub fn add_variable(&mut self, name: &str, value: &str) {
        self.add_setting(name, value, value);
        self.add_nested(value);
    }

    pub fn add_file(&mut self, path: &Path, text: &[u8], source: Source) {
        if source == Source::State {
            // A file that is being written is read again when it is whole.
            return self.add_state(&serde_json::from_slice(text).unwrap_or_default());
        }
        for entry in entries::of(text, source) {
            let written = String::from_utf8_lossy(&text[entry.value.clone()]);
            let value = unescaped(text, &entry);
            self.add_setting(&entry.name, &value, &written);
            if source == Source::Env {
                if entry.quote.is_empty() && is_secret_value(&value) {
                    for reading in entries::other_readings(&value) {
                        self.add_setting(&entry.name, &reading, &reading);
                    }
                }
                self.add_nested(&value);
            }
            if is_key_helper_setting(&entry.name) {
                self.key_helpers.push(value);
            }
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.trim_start_matches('.');
        let text = String::from_utf8_lossy(text);
        self.add_recognisable(name, &text);
        self.add_private_keys(name, &text);
        if source == Source::Settings {
            self.add_nameless(name, &text);
        }
    }

    fn add_state(&mut self, state: &Value) {
        for (key, part) in state.as_object().into_iter().flatten() {
            if is_state_part(key) {
                let text = serde_json::json!({ key: part }).to_string();
                self.add_file(Path::new(key), text.as_bytes(), Source::Settings);
            } else {
                self.add_state(part);
            }
        }
    }

    /// A value may be JSON, a URL with a query, or a connection string.
    fn add_nested(&mut self, value: &str) {
        for entry in entries::in_any_format(value.as_bytes()) {
            let written = String::from_utf8_lossy(&value.as_bytes()[entry.value.clone()]);
            self.add_setting(&entry.name, &unescaped(value.as_bytes(), &entry), &written);
        }
    }

    fn add_setting(&mut self, name: &str, value: &str, written: &str) {
        if value.contains("-----BEGIN ") {
            return self.add_private_keys(name, value);
        }
        if let Some(default) = default_of(value) {
            return self.add_setting(name, default, default);
        }
        let is_url = value.contains("://");
        let is_named = is_secret_setting(name, value);
        if is_named && (!is_url || is_secret_url_name(name)) && !is_file(value) {
            self.add_named(name, entries::without_scheme(value), entries::without_scheme(written));
        }
        self.add_recognisable(name, value);
    }

    fn add_named(&mut self, name: &str, value: &str, written: &str) {
        if value.contains('\n') {
            for line in value.lines() {
                let line = line.trim_start_matches('#').trim();
                self.add(name, line, line);
            }
            return;
        }
        self.add(name, value, written);
        if value.split(',').all(is_random) {
            for item in value.split(',').map(str::trim) {
                self.add(name, item, item);
            }
        }
        self.add_login(name, value);
    }

    /// Docker and npm keep `user:password` in base64, and a credential helper prints the password.
    fn add_login(&mut self, name: &str, value: &str) {
        let decoded = STANDARD.decode(value).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        if let Some((_, password)) = decoded.as_deref().and_then(|login| login.split_once(':')) {
            self.add(name, password, password);
        }
    }

    /// What is secret by its form, under any name.
    fn add_recognisable(&mut self, name: &str, text: &str) {
        for login in logins_in(text) {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            self.add(name, &percent_decode_str(password).decode_utf8_lossy(), password);
            // A token often stands in the user's place.
            if user.len() >= SHORTEST_TOKEN && is_random(user) {
                self.add(name, user, user);
            }
        }
        for rest in text.split("Bearer ").skip(1) {
            let token = rest.split(|it: char| it.is_whitespace() || "\"'\\,".contains(it)).next();
            if let Some(token) = token.filter(|token| is_random(token)) {
                self.add(name, token, token);
            }
        }
        for token in live_tokens(text) {
            self.add(name, token, token);
        }
    }

    /// What a credential file holds without a name: it goes by the file's.
    fn add_nameless(&mut self, name: &str, text: &str) {
        if name == "pgpass" {
            for password in text.lines().filter_map(|line| line.splitn(5, ':').nth(4)) {
                self.add(name, &password.replace("\\:", ":").replace("\\\\", "\\"), password);
            }
        }
        let whole = text.trim();
        let is_one_word = !whole.contains(|it: char| it.is_whitespace() || "{:".contains(it));
        if is_secret_name(name) && is_one_word {
            self.add(name, whole, whole);
        }
    }

    /// Line by line, as `grep` and a view with line numbers take a key apart.
    fn add_private_keys(&mut self, name: &str, text: &str) {
        for block in text.split("-----BEGIN ").skip(1) {
            let mut parts = block.split("-----");
            let is_private = parts.next().is_some_and(|label| label.contains("PRIVATE KEY"));
            let body = parts.next().filter(|_| is_private).unwrap_or_default();
            let body = body.replace("\\n", "\n").replace("\\r", "\n");
            let lines = body.split(|it: char| it.is_whitespace() || it == '#');
            for line in lines.filter(|line| line.len() >= SHORTEST_KEY_LINE && is_base64(line)) {
                self.add(name, line, line);
            }
        }
    }

    fn add(&mut self, name: &str, value: &str, written: &str) {
        // Of a value that is not UTF-8, the parts that are can still be found.
        if value.contains(char::REPLACEMENT_CHARACTER) {
            for part in value.split(char::REPLACEMENT_CHARACTER) {
                self.add(name, part, part);
            }
        } else if is_secret_value(value) {
            self.secrets.push(Candidate {
                name: name.into(),
                value: value.into(),
                written: written.into(),
            });
        }
    }
}

/// What `${NAME:-default}` falls back on.
fn default_of(value: &str) -> Option<&str> {
    let (_, rest) = value.strip_prefix("${")?.strip_suffix('}')?.split_once(':')?;
    rest.strip_prefix(['-', '='])
}

/// Each `user` or `user:password` that stands before a host.
fn logins_in(text: &str) -> Vec<&str> {
    let ends_url = |it: char| it.is_whitespace() || "\"'".contains(it);
    let mut logins = Vec::new();
    for rest in text.split("://").skip(1) {
        let url = rest.split(ends_url).next().unwrap_or_default();
        let authority = url.split('/').next().unwrap_or_default();
        // What is no port after a colon is a password, in which somebody has left a slash.
        let is_cut_short = !authority.starts_with('[')
            && authority.split_once(':').is_some_and(|(_, port)| {
                port.parse::<u16>().is_err() && !port.starts_with(['$', '{', '<'])
            });
        let found = authority.rsplit_once('@').or(url.split_once('@').filter(|_| is_cut_short));
        logins.extend(found.map(|(login, _)| login));
    }
    // Go's MySQL driver has no scheme.
    for (at, _) in text.match_indices("@tcp(") {
        logins.extend(text[..at].rsplit(|it| ends_url(it) || it == '/').next());
    }
    logins
}

fn is_base64(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=\\".contains(&byte))
}

/// `GOOGLE_APPLICATION_CREDENTIALS` names a file, while a random key may start with a slash too.
fn is_file(value: &str) -> bool {
    value.starts_with('/') && Path::new(value).ancestors().any(is_below_root)
}

fn is_below_root(path: &Path) -> bool {
    path.parent().is_some() && path.exists()
}

fn unescaped(text: &[u8], entry: &NamedValue) -> String {
    let quoted = &text[entry.with_quotes()];
    let written = String::from_utf8_lossy(&text[entry.value.clone()]);
    if entry.quote != "\"" {
        return written.into_owned();
    }
    // A shell's double quotes have two escapes that JSON lacks.
    serde_json::from_slice(quoted).unwrap_or_else(|_| {
        let unescape =
            |part: &str| part.replace("\\$", "$").replace("\\`", "`").replace("\\\"", "\"");
        Vec::from_iter(written.split("\\\\").map(unescape)).join("\\")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "q7Zr2LmX9vKp4TnB8wYc";

    fn learned(file: &str, text: &str) -> Vec<(String, String)> {
        let mut found = Candidates::default();
        found.add_file(file.as_ref(), text.replace('§', KEY).as_bytes(), Source::of(file.as_ref()));
        let mut met = std::collections::HashSet::new();
        found.secrets.retain(|it| met.insert(it.value.clone()));
        found.secrets.into_iter().map(|it| (it.name, it.value)).collect()
    }

    #[test]
    fn each_format_gives_up_its_secret_and_nothing_else() {
        for (file, text, name) in [
            (".env", "\u{feff}A_KEY=§\r\nDB_PASSWORD=postgres\r\nBUILD=9f8a7b6c5d4e", "A_KEY"),
            (".env", "export A_KEY = '§' # live", "A_KEY"),
            (".env", "A_KEY=§ \t# live\nB_KEY= # none", "A_KEY"),
            (".env", "# OLD_KEY=\"§\"", "OLD_KEY"),
            (".env", "DB=postgres://app:§@db/app", "DB"),
            (".env", "API=https://a.example/v1?user=me&token=§&x=1", "token"),
            (".env", "DB=Server=db;Password=§;Port=1", "Password"),
            (".env", "A=\"-----BEGIN PRIVATE KEY-----\n§\n-----END PRIVATE KEY-----\"", "A"),
            (".env", "A=-----BEGIN PRIVATE KEY-----\n§\n-----END PRIVATE KEY-----", "A"),
            (".env", "#A='-----BEGIN PRIVATE KEY-----\n#§\n#-----END PRIVATE KEY-----'", "A"),
            (".env", "A_KEY=`§`\nB_KEY=`pass show b1`", "A_KEY"),
            (".env", "A_KEY=\"\"\"\n§\n\"\"\"", "A_KEY"),
            (".env", "A_KEY: §", "A_KEY"),
            ("secrets.env", "A_KEY=§", "A_KEY"),
            (".env", "A_KEY=§\nAPI=https://a.example/?token=${A_KEY}", "A_KEY"),
            (".env", "A_KEY= # before, A_KEY=§", "A_KEY"),
            (".env", "NOTE='open\nA_KEY='§'", "A_KEY"),
            (".env", "SENTRY_DSN=https://§@a.example/1", "SENTRY_DSN"),
            (".env", "DSN=app:§@tcp(db:3306)/app", "DSN"),
            (".env", "DB=pg://auth:§@db/auth\nCDN=https://a.example:8443/v1@2", "DB"),
            (".env", "AUTH_HEADER=Basic §", "AUTH_HEADER"),
            (".envrc", "export A=1; export A_KEY=§; export B=2", "A_KEY"),
            (".envrc", "export A_KEY=\"${OTHER:-§}\" B_KEY=${B_KEY:?is_required}", "A_KEY"),
            (".envrc", ": \"${A_KEY:=§}\"", "A_KEY"),
            (".mcp.json", r#"{"args": ["--header", "Authorization: Bearer §"]}"#, "header"),
            (".mcp.json", r#"{"HEADERS": "{\"X-Api-Key\": \"§\"}"}"#, "X-Api-Key"),
            ("secrets.toml", "tokens = [\n  \"none\",\n  \"§\",\n]", "tokens"),
            ("credentials", ":github: Bearer §", "credentials"),
            ("credentials", "[a]\naws_secret_access_key   = §\n", "aws_secret_access_key"),
            (".npmrc", "//registry.example/:_authToken=§", "_authToken"),
            (".netrc", "machine a.example login me password §", "password"),
            (".pgpass", "db:5432:*:app:§", "pgpass"),
            (".git-credentials", "https://me:§@a.example", "git-credentials"),
            (".vault-token", "§\n", "vault-token"),
            ("hosts.yml", "a.example:\n    oauth_token: §\n    user: me2024xy", "oauth_token"),
            (".mcp.json", r#"{"headers":{"Authorization":"Bearer §"}}"#, "Authorization"),
            (".mcp.json", "{\"args\": [\n \"--api-key\",\n \"§\"]}", "api-key"),
            ("config.toml", "env = { A_TOKEN = '§' }", "A_TOKEN"),
            (".claude.json", r#"{"key":"a1b2c3d4e5","p":{"mcpServers":{"K_KEY":"§"}}}"#, "K_KEY"),
        ] {
            assert_eq!(learned(file, text), [(name.into(), KEY.into())], "{text}");
        }
    }

    #[test]
    fn a_value_counts_as_each_program_reads_it() {
        for (file, text, value) in [
            (".env", r"A_KEY='x9 #'\''§'", "x9 #'§"),
            (".env", r"A_KEY=x\&\ § # live", "x& §"),
            (".env", r#"A_KEY="\$\\§""#, r"$\§"),
            (".env", "A_KEY=§#live", "§"),
            (".env", "A_KEYS=§,a1b2c3d4e5f6", "§"),
            (".env", "DB=pg://app:x/§@db/app", "x/§"),
            (".pypirc", "password = x,§", "x,§"),
            ("hosts.yml", "a.example:\n    password: x&§", "x&§"),
        ] {
            let value = value.replace('§', KEY);
            assert!(learned(file, text).iter().any(|(_, found)| *found == value), "{text}");
        }
    }

    #[test]
    fn escapes_are_taken_off() {
        assert_eq!(learned(".env", r#"A_KEY="a\$1\"b2""#)[0].1, "a$1\"b2");
        assert_eq!(learned(".env", "DB=pg://a:p%40ss1word@db")[0].1, "p@ss1word");
        assert_eq!(learned("config.json", r#"{"auth": "bWU6aHVudGVyMjI="}"#)[1].1, "hunter22");
    }
}
