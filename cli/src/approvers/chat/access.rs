//! Who may see and answer requests. It is read afresh for every message, in and out.

use std::collections::BTreeSet;

use super::platform::Kind;
use crate::approvers::pairing::Store;
use crate::base::dotenv;
use crate::base::paths::Paths;

const GENERAL: &str = "GATEWAY";

#[derive(Debug, Default)]
pub struct Access {
    /// The variable that lets everybody in.
    open_by: Option<String>,
    /// The users who are paired or listed.
    pub users: BTreeSet<String>,
    /// What was meant to admit somebody, and does not.
    problems: Vec<String>,
}

impl Access {
    pub fn load(paths: &Paths, kind: &Kind) -> Self {
        let mut access = Self::from_variables(kind, |name| dotenv::var(paths, name));
        match Store::new(paths).ledger(kind.name) {
            Ok(ledger) => access.users.extend(ledger.paired.into_keys()),
            Err(error) => access.problems.push(format!("{error:#}")),
        }
        access
    }

    pub fn allows(&self, user: &str) -> bool {
        self.open_by.is_some() || self.users.contains(user)
    }

    /// What the owner should know.
    pub fn warnings(&self, kind: &Kind) -> Vec<String> {
        let reach = match &self.open_by {
            Some(variable) => Some(format!(
                "{variable} lets anybody who finds the bot see and approve your agents' commands"
            )),
            None if self.users.is_empty() => Some(format!(
                "nobody may answer; set {}_ALLOWED_USERS to your user id, or write to the bot \
                 and run `hermes-shim pairing approve {} CODE`",
                kind.list_prefixes[0], kind.name
            )),
            None => None,
        };
        self.problems.iter().cloned().chain(reach).collect()
    }

    /// As in Hermes Agent, the lists add up, and the general switch counts only where none is set.
    fn from_variables(kind: &Kind, variable: impl Fn(&str) -> Option<String>) -> Self {
        let mut access = Self::default();
        let mut a_list = None;
        for &prefix in kind.list_prefixes.iter().chain(&[GENERAL]) {
            let list = format!("{prefix}_ALLOWED_USERS");
            if let Some(entries) = variable(&list).filter(|text| !text.trim().is_empty()) {
                access.admit(kind, &list, &entries);
                a_list.get_or_insert(list);
            }
            let switch = format!("{prefix}_ALLOW_ALL_USERS");
            let switched = variable(&switch).unwrap_or_default().trim().to_lowercase();
            match &a_list {
                _ if !matches!(switched.as_str(), "true" | "1" | "yes") => {}
                Some(list) if prefix == GENERAL => {
                    access.problems.push(format!("{switch} has no effect, as {list} is set"));
                }
                _ => _ = access.open_by.get_or_insert(switch),
            }
        }
        access
    }

    fn admit(&mut self, kind: &Kind, list: &str, entries: &str) {
        for entry in entries.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            match (kind.user_id)(entry) {
                _ if entry == "*" => _ = self.open_by.get_or_insert(list.to_owned()),
                Some(user) => _ = self.users.insert(user),
                // The general list also holds the users of other platforms.
                None if list.starts_with(GENERAL) => {}
                None => self.problems.push(format!(
                    "`{entry}` in {list} admits nobody; give {}, with commas between",
                    kind.id_form
                )),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn access(variables: &str) -> Access {
        on("telegram", variables)
    }

    fn on(platform: &str, variables: &str) -> Access {
        Access::from_variables(crate::approvers::chat::kind(platform).unwrap(), |name| {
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

    #[test]
    fn a_list_outranks_the_general_switch_but_not_the_platforms_own() {
        for list in
            ["TELEGRAM_ALLOWED_USERS=1", "GATEWAY_ALLOWED_USERS=U1", "GATEWAY_ALLOWED_USERS=,"]
        {
            let beside = access(&format!("{list}\nGATEWAY_ALLOW_ALL_USERS=true"));
            assert!(!beside.allows("7") && beside.problems[0].contains("no effect"), "{list}");
            assert!(access(&format!("{list}\nTELEGRAM_ALLOW_ALL_USERS=true")).allows("7"));
        }
        for list in ["SLACK_ALLOWED_USERS=U1", "TELEGRAM_ALLOWED_USERS= "] {
            assert!(access(&format!("{list}\nGATEWAY_ALLOW_ALL_USERS=true")).allows("7"), "{list}");
        }
    }

    #[test]
    fn ids_are_read_as_people_paste_them() {
        for (platform, variables, user) in [
            ("slack", "SLACK_ALLOWED_USERS=<@U07AB>", "U07AB"),
            ("discord", "DISCORD_ALLOWED_USERS=<@!77>", "77"),
            ("discord", "DISCORD_ALLOWED_USERS=user:77", "77"),
            ("whatsapp", "WHATSAPP_ALLOWED_USERS=+1 (555) 010-0001", "15550100001"),
            ("whatsapp", "WHATSAPP_ALLOWED_USERS=15550100001:4@s.whatsapp.net", "15550100001"),
            ("whatsapp", "WHATSAPP_CLOUD_ALLOWED_USERS=US.123", "US.123"),
        ] {
            assert!(on(platform, variables).users.iter().eq([user]), "{variables}");
        }
    }

    #[test]
    fn what_is_no_user_gets_no_messages_and_is_reported() {
        for (platform, variables) in [
            ("telegram", "TELEGRAM_ALLOWED_USERS=-100"),
            ("slack", "SLACK_ALLOWED_USERS=C07AB"),
            ("slack", "SLACK_ALLOWED_USERS=U1 U2"),
            ("discord", "DISCORD_ALLOWED_USERS=ann"),
            ("whatsapp", "WHATSAPP_ALLOWED_USERS=15550100001@lid"),
        ] {
            let access = on(platform, variables);
            assert!(access.users.is_empty() && access.problems.len() == 1, "{variables}");
        }
    }
}
