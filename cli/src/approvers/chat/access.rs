//! Who may see and answer requests. It is read afresh for every message, in and out.

use std::collections::BTreeSet;

use crate::approvers::pairing::Store;
use crate::base::paths::Paths;
use crate::config::dotenv;

#[derive(Debug, Default)]
pub struct Access {
    /// The variable that lets everybody in.
    open_by: Option<String>,
    /// The users who are paired or listed.
    pub users: BTreeSet<String>,
    /// Why the pairings could not be read. They then admit nobody.
    problem: Option<String>,
}

impl Access {
    pub fn load(paths: &Paths, platform: &str) -> Self {
        let mut access = Self::from_variables(platform, |name| dotenv::var(paths, name));
        match Store::new(paths).ledger(platform) {
            Ok(ledger) => access.users.extend(ledger.paired.into_keys()),
            Err(error) => access.problem = Some(format!("{error:#}")),
        }
        access
    }

    pub fn allows(&self, user: &str) -> bool {
        self.open_by.is_some() || self.users.contains(user)
    }

    /// What the owner should know.
    pub fn warnings(&self, platform: &str) -> Vec<String> {
        let reach = match &self.open_by {
            Some(variable) => Some(format!(
                "{variable} lets anybody who finds the bot see and approve your agents' commands"
            )),
            None if self.users.is_empty() => Some(format!(
                "nobody may answer; set {}_ALLOWED_USERS to your user id, or write to the bot \
                 and run `hermes-shim pairing approve {platform} CODE`",
                platform.to_uppercase()
            )),
            None => None,
        };
        self.problem.iter().cloned().chain(reach).collect()
    }

    /// Each source only admits, so the first that matches and any that matches are the same.
    fn from_variables(platform: &str, variable: impl Fn(&str) -> Option<String>) -> Self {
        let mut access = Self::default();
        for prefix in [platform.to_uppercase().as_str(), "GATEWAY"] {
            let (switch, list) =
                (format!("{prefix}_ALLOW_ALL_USERS"), format!("{prefix}_ALLOWED_USERS"));
            let switched = variable(&switch).unwrap_or_default().trim().to_lowercase();
            if matches!(switched.as_str(), "true" | "1" | "yes") {
                access.open_by.get_or_insert(switch);
            }
            for user in variable(&list).unwrap_or_default().split(',').map(str::trim) {
                match user {
                    "" => {}
                    "*" => access.open_by = access.open_by.or(Some(list.clone())),
                    user => access.users.extend([user.to_owned()]),
                }
            }
        }
        access
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn access(variables: &str) -> Access {
        Access::from_variables("telegram", |name| {
            variables.lines().find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.into()))
        })
    }

    #[test]
    fn nobody_is_allowed_by_default() {
        for variables in ["", "TELEGRAM_ALLOW_ALL_USERS=false", "GATEWAY_ALLOW_ALL_USERS=0"] {
            assert!(!access(variables).allows("7") && !access(variables).allows(""), "{variables}");
        }
        assert!(!access("DISCORD_ALLOWED_USERS=7\nTELEGRAM_ALLOWED_USERS=77,").allows("7"));
    }

    #[test]
    fn each_source_admits() {
        for variables in [
            "TELEGRAM_ALLOW_ALL_USERS=True",
            "TELEGRAM_ALLOWED_USERS=1, 7",
            "TELEGRAM_ALLOWED_USERS=*",
            "TELEGRAM_ALLOWED_USERS=1\nGATEWAY_ALLOWED_USERS=7",
            "GATEWAY_ALLOW_ALL_USERS=yes",
        ] {
            assert!(access(variables).allows("7"), "{variables}");
        }
    }
}
