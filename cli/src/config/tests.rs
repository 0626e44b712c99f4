use std::fs;
use std::time::Duration;

use hermes_shim_rules::Profile;

use super::{Config, DmBehavior, Mode, allowlist};
use crate::base::paths::Paths;

pub(super) struct Home {
    _folder: tempfile::TempDir,
    pub paths: Paths,
}

impl Home {
    pub fn new(own: &str, hermes: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().to_owned();
        let paths = Paths { hermes_home: home.clone(), home, ..Paths::default() };
        fs::write(paths.config_file(), own).unwrap();
        fs::write(paths.hermes_config_file(), hermes).unwrap();
        Self { _folder: folder, paths }
    }

    pub fn load(&self) -> Config {
        Config::load(&self.paths).unwrap()
    }

    fn rewrite(&self, own: &str) {
        crate::base::atomic_file::replace(&self.paths.config_file(), own.as_bytes()).unwrap();
    }
}

#[test]
fn a_changed_file_tightens_and_never_loosens() {
    let home = Home::new("approvals: {deny: [a]}\ncommand_allowlist: [rm, git]\n", "");
    let mut config = home.load();
    assert!(!config.is_stale());
    home.rewrite(
        "approvals: {mode: off, timeout: 5, deny: [b]}\ncommand_allowlist: [git, dd]\n\
         profile: strict\nsecurity: {block_private_urls: true}\n",
    );
    assert_eq!(config.refresh(&home.paths), [""; 0]);
    home.rewrite("command_allowlist: [rm, git]");
    config.refresh(&home.paths);
    assert!(!config.is_stale());
    assert_eq!((config.mode, config.timeout), (Mode::Manual, Duration::from_secs(60)));
    assert_eq!(config.deny, ["a", "b"]);
    assert_eq!(config.allowlist.iter().map(ToString::to_string).collect::<Vec<_>>(), ["git"]);
    assert_eq!((config.profile, config.block_private_urls), (Profile::Strict, true));
}

#[test]
fn saving_an_entry_does_not_undo_flags() {
    let home = Home::new("profile: strict\n", "");
    let mut config = Config { mode: Mode::Off, profile: Profile::Balanced, ..home.load() };
    allowlist::add(&home.paths, &["rm -r x".parse().unwrap()]).unwrap();
    assert!(config.is_stale());
    config.refresh(&home.paths);
    assert_eq!((config.mode, config.profile), (Mode::Off, Profile::Balanced));
}

#[test]
fn a_file_that_breaks_is_reported_once_and_changes_nothing() {
    let home = Home::new("approvals: {deny: [a]}\n", "");
    let mut config = home.load();
    home.rewrite("approvals: [");
    assert!(config.refresh(&home.paths)[0].contains("line 1"));
    assert!(config.refresh(&home.paths).is_empty());
    assert_eq!(config.deny, ["a"]);
}

#[test]
fn shared_files_add_to_an_enabled_blocklist_and_are_watched() {
    let list = "security:\n  website_blocklist:\n    domains: [a.test]\n    shared_files: [s]\n";
    let home = Home::new("", list);
    assert!(home.load().blocked_sites.is_empty());
    home.rewrite("security: {website_blocklist: {enabled: yes}}");
    let mut config = home.load();
    assert!(config.warnings[0].contains("not blocked"));
    let sites = "\u{feff}# ads\r\n*.b.test # why\r\n0.0.0.0 c.test\n127.0.0.1 localhost\n";
    fs::write(home.paths.hermes_home.join("s"), sites).unwrap();
    config.refresh(&home.paths);
    assert_eq!(config.blocked_sites, ["a.test", "*.b.test", "c.test"]);
}

#[test]
fn a_platform_overrides_the_general_dm_behavior() {
    let behavior = |own, hermes| Home::new(own, hermes).load().chats.telegram.unauthorized_dm;
    let nested = "platforms:\n  telegram:\n    unauthorized_dm_behavior: pair\n";
    let ignore = "unauthorized_dm_behavior: ignore\n";
    assert_eq!(behavior("", ignore), DmBehavior::Ignore);
    assert_eq!(behavior(nested, ignore), DmBehavior::Pair);
    assert_eq!(behavior(ignore, nested), DmBehavior::Ignore);
    assert_eq!(behavior("", &format!("{ignore}{nested}")), DmBehavior::Pair);
}

#[test]
fn hermes_secrets_go_only_where_they_belong() {
    let hermes = "telegram: {token: bot}\n\
        auxiliary: {approval: {base_url: 'http://a.test', api_key: '${SMART_TEST_KEY}'}}";
    let home = Home::new("", hermes);
    fs::write(home.paths.hermes_home.join(".env"), "SMART_TEST_KEY=hunter2\n").unwrap();
    let config = home.load();
    assert!(!format!("{config:?}{:?}", config.describe()).contains("hunter2"));
    assert_eq!(config.smart.api_key.unwrap().expose(), "hunter2");
    assert_eq!(config.chats.telegram.token, None);
    home.rewrite("auxiliary: {approval: {base_url: 'http://b.test'}}");
    assert_eq!(home.load().smart.api_key, None);
}
