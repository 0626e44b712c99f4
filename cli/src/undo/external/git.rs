//! Git, set up to reach a remote without a prompt, and without any command that a repository names.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use super::program::{Trouble, attempt};

/// The settings that the user, and not a repository, has made for logging in.
#[derive(Clone)]
pub struct Git {
    ssh: String,
    credential_helpers: Vec<(String, String)>,
    pub deadline: Instant,
}

impl Git {
    pub fn until(deadline: Instant) -> Result<Self, Trouble> {
        let mut git = Self { ssh: String::new(), credential_helpers: Vec::new(), deadline };
        let mut list = git.command(Path::new("/"));
        let keys = r"^(core\.sshcommand|credential\.(.*\.)?helper)$";
        list.args(["config", "--show-scope", "-z", "--get-regexp", keys]);
        // It fails if there is no such setting.
        let (listed, _) = attempt(&mut list, "", deadline)?;
        let fields: Vec<&str> = listed.split('\0').collect();
        let mut configured_ssh = None;
        for [scope, setting] in fields.as_chunks::<2>().0 {
            let (key, value) = setting.split_once('\n').unwrap_or((setting, ""));
            match (*scope, key) {
                ("system" | "global", "core.sshcommand") => configured_ssh = Some(value.to_owned()),
                ("system" | "global", _) => git.credential_helpers.push((key.into(), value.into())),
                _ => {}
            }
        }
        let ssh = std::env::var("GIT_SSH_COMMAND").ok().or(configured_ssh);
        let ssh = ssh.or_else(|| std::env::var("GIT_SSH").is_ok().then(|| "\"$GIT_SSH\"".into()));
        git.ssh = ssh.unwrap_or("ssh -o BatchMode=yes".into());
        Ok(git)
    }

    pub fn command(&self, folder: &Path) -> Command {
        let mut git = Command::new("git");
        for (name, _) in std::env::vars_os() {
            let name_text = name.to_string_lossy();
            let is_for_logging_in =
                ["GIT_SSH", "GIT_SSL_", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM"]
                    .iter()
                    .any(|start| name_text.starts_with(start));
            if name_text.starts_with("GIT_") && !is_for_logging_in {
                git.env_remove(name);
            }
        }
        git.current_dir(folder).envs([
            ("LC_ALL", "C"),
            ("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh"),
            ("GIT_SSH_COMMAND", self.ssh.as_str()),
            ("GIT_PROXY_COMMAND", ""),
            ("GIT_ASKPASS", ""),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GCM_INTERACTIVE", "never"),
            ("SSH_ASKPASS_REQUIRE", "never"),
        ]);
        let fixed = [
            ("core.hooksPath", "/dev/null"),
            ("core.fsmonitor", "false"),
            ("gc.auto", "0"),
            ("maintenance.auto", "false"),
            ("log.showSignature", "false"),
            ("credential.interactive", "false"),
            // An empty value forgets the helpers that came before it.
            ("credential.helper", ""),
        ];
        let helpers = self.credential_helpers.iter().map(|(key, value)| (&**key, &**value));
        let settings: Vec<_> = fixed.into_iter().chain(helpers).collect();
        git.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.into_iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key);
            git.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        git
    }
}

/// A URL without its user and password, as git prints it.
pub fn anonymous(url: &str) -> String {
    let (scheme, rest) =
        url.split_once("://").map_or(("", url), |(_, rest)| (&url[..url.len() - rest.len()], rest));
    let authority = rest.split('/').next().unwrap_or(rest);
    match authority.rfind('@') {
        Some(at) if !scheme.is_empty() || authority.contains(':') => {
            format!("{scheme}{}", &rest[at + 1..])
        }
        _ => url.to_owned(),
    }
}

/// A URL that may be stored. Over HTTP, even the user's name may be a token.
pub fn without_secrets(url: &str) -> String {
    let has_password = url.split_once("://").is_some_and(|(_, rest)| {
        let authority = rest.split('/').next().unwrap_or(rest);
        authority.rsplit_once('@').is_some_and(|(account, _)| account.contains(':'))
    });
    if url.starts_with("http") || has_password { anonymous(url) } else { url.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_url_keeps_only_a_user_for_ssh() {
        for (url, stored, printed) in [
            ("https://me:p@ss@host/a@b.git", "https://host/a@b.git", "https://host/a@b.git"),
            ("https://token@host/a.git", "https://host/a.git", "https://host/a.git"),
            ("git@host:a/b.git", "git@host:a/b.git", "host:a/b.git"),
            ("ssh://git@host:22/a", "ssh://git@host:22/a", "ssh://host:22/a"),
            ("../a@b", "../a@b", "../a@b"),
        ] {
            assert_eq!((without_secrets(url).as_str(), anonymous(url).as_str()), (stored, printed));
        }
    }
}
