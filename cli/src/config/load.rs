//! Putting the two files together.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::allowlist::Entry;
use super::keys::{self, KEYS, Key};
use super::read::Reader;
use super::stamp::Stamp;
use super::{Config, ConfigError, Mode, Origin};
use crate::base::encoding::{self, Decoded};
use crate::base::paths::Paths;
use crate::config::yaml::{self, Fault, Node, Value};

/// The newest format of `shim.yaml`. A file that names none is of the first.
const VERSION: u32 = 1;
pub const MAX_FILE: u64 = 16 << 20;
const MAX_SHARED_FILE: u64 = 64 << 20;

pub fn load(paths: &Paths) -> Result<Config, ConfigError> {
    let mut loader = Loader { paths, config: Config::default() };
    let file = paths.config_file();
    match loader.read(&file, MAX_FILE) {
        Ok(None) => {}
        Ok(Some(own)) => loader.own(&own).map_err(|fault| ConfigError::Invalid { file, fault })?,
        Err(cause) => return Err(ConfigError::Unreadable { file, cause }),
    }
    loader.hermes();
    Ok(loader.finish())
}

/// What `text` alone would set as `shim.yaml`.
pub fn check_text(paths: &Paths, text: &Decoded) -> Result<Config, Fault> {
    let mut loader = Loader { paths, config: Config::default() };
    loader.own(text)?;
    Ok(loader.config)
}

struct Loader<'a> {
    paths: &'a Paths,
    config: Config,
}

impl Loader<'_> {
    fn read(&mut self, path: &Path, limit: u64) -> io::Result<Option<Decoded>> {
        // Stamped before it is read, so that a change in between shows as stale.
        let meta = std::fs::metadata(path);
        let stamp = meta.as_ref().map_or_else(|_| Stamp::missing(path), |m| Stamp::of(path, m));
        self.config.stamps.push(stamp);
        match meta {
            Ok(_) => encoding::read(path, limit).map(Some),
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn warn(&mut self, file: &Path, fault: &Fault) {
        self.config.warnings.push(format!("{}, {fault}", file.display()));
    }

    fn is_set(&self, key: &str) -> bool {
        *self.config.origin(key) != Origin::Default
    }

    fn set(&mut self, key: &Key, node: &Node, origin: Origin, file: &Path) -> Result<(), Fault> {
        let mut reader = Reader { key: key.name, node, paths: self.paths, remarks: Vec::new() };
        (key.set)(&mut self.config, &mut reader)?;
        reader.remarks.iter().for_each(|remark| self.warn(file, remark));
        self.config.origins.push((key.name, origin));
        Ok(())
    }

    fn own(&mut self, file: &Decoded) -> Result<(), Fault> {
        if let Some((line, cause)) = file.flaw() {
            return Err(Fault { line, message: cause.into() });
        }
        let root = yaml::parse(&file.text)?;
        if let Some(version) = root.get("version")
            && version.text().and_then(|text| text.parse::<f64>().ok()) != Some(VERSION.into())
        {
            let message = format!("this release reads version {VERSION} only; upgrade hermes-shim");
            return Err(version.fault(message));
        }
        self.section("", &root)
    }

    fn section(&mut self, section: &str, node: &Node) -> Result<(), Fault> {
        let prefix = if section.is_empty() { String::new() } else { format!("{section}.") };
        if !matches!(node.value, Value::Map(_) | Value::Null) {
            return Err(not_a_section(&prefix, node));
        }
        for (name, value) in node.pairs() {
            let path = format!("{prefix}{}", name.text().unwrap_or_default());
            let holds = |key: &str| key.strip_prefix(&path).is_some_and(|s| s.starts_with('.'));
            if let Some(key) = KEYS.iter().find(|key| key.spellings().any(|name| name == path)) {
                self.own_key(key, name, value)?;
            } else if KEYS.iter().flat_map(Key::spellings).any(holds) {
                self.section(&path, value)?;
            } else if keys::UNUSED.contains(&path.as_str()) {
                let remark =
                    name.fault(format!("{path} is Hermes Agent's, and has no effect here"));
                self.warn(&self.paths.config_file(), &remark);
            } else if path != "version" {
                return Err(name.fault(match keys::nearest(&path) {
                    Some(likely) => format!("unknown key `{path}`; did you mean `{likely}`?"),
                    None => format!(
                        "unknown key `{path}`; remove it, and see `hermes-shim config show`"
                    ),
                }));
            }
        }
        Ok(())
    }

    fn own_key(&mut self, key: &Key, name: &Node, value: &Node) -> Result<(), Fault> {
        if let Origin::Own { line } = self.config.origin(key.name) {
            return Err(name.fault(format!("{} is already set on line {line}; keep one", key.name)));
        }
        if value.is_null() {
            return Ok(());
        }
        self.set(key, value, Origin::Own { line: name.line }, &self.paths.config_file())
    }

    fn hermes(&mut self) {
        let file = self.paths.hermes_config_file();
        let wanted = || KEYS.iter().flat_map(|key| key.in_hermes).copied().collect::<Vec<_>>();
        let problem = match self.read(&file, MAX_FILE) {
            Ok(None) => return,
            Ok(Some(decoded)) => match yaml::parse_only(&decoded.text, &wanted()) {
                Ok(root) if matches!(root.value, Value::Map(_) | Value::Null) => {
                    return self.inherit(&root, &file);
                }
                Ok(root) => not_a_section("", &root).to_string(),
                Err(fault) => fault.to_string(),
            },
            Err(error) => error.to_string(),
        };
        self.config.warnings.push(format!("using nothing from {}: {problem}", file.display()));
    }

    fn inherit(&mut self, root: &Node, file: &Path) {
        // A key that Hermes keeps for one endpoint must not be sent to another.
        let their_url = root.get(keys::SMART_URL).and_then(Node::text).filter(|s| !s.is_empty());
        let other_endpoint = matches!((their_url, &self.config.smart.base_url),
            (Some(theirs), Some(ours)) if theirs.trim_end_matches('/') != ours.trim_end_matches('/'));
        for key in KEYS {
            let Some(node) = key.in_hermes.iter().find_map(|path| root.get(path)) else { continue };
            if self.is_set(key.name) || key.name == keys::SMART_KEY && other_endpoint {
                continue;
            }
            if let Err(fault) = self.set(key, node, Origin::Hermes { line: node.line }, file) {
                self.warn(file, &Fault { message: fault.message + "; it is ignored", ..fault });
            } else if key.name == keys::MODE && self.config.mode == Mode::Off {
                // People switch Hermes's prompts off in order to use ours.
                self.config.mode = Mode::Manual;
                self.config.origins.pop();
            }
        }
        // Saving an entry copies the inherited ones into our file. They are announced all the same.
        let theirs = root.get(keys::ALLOWLIST).map_or(&[][..], Node::items);
        let texts = theirs.iter().filter_map(Node::text);
        self.config.hermes_allowlist = texts.map(|text| Entry::Text(text.trim().into())).collect();
    }

    fn finish(mut self) -> Config {
        self.config.spread_dm_behavior();
        self.config.profile_in_files = self.config.profile;
        self.gather_blocked_sites();
        self.config
    }

    fn gather_blocked_sites(&mut self) {
        let blocklist = self.config.blocklist.clone();
        if !blocklist.enabled {
            let lists_some = !blocklist.domains.is_empty() || !blocklist.shared_files.is_empty();
            if lists_some && !self.is_set(keys::BLOCKLIST_ENABLED) {
                let hint = format!("no site is blocked until {} is true", keys::BLOCKLIST_ENABLED);
                self.config.warnings.push(hint);
            }
            return;
        }
        self.config.blocked_sites = blocklist.domains;
        for file in &blocklist.shared_files {
            let found = self.read(file, MAX_SHARED_FILE);
            match found.and_then(|text| text.ok_or_else(|| nix::Error::ENOENT.into())) {
                Ok(list) => self.config.blocked_sites.extend(sites_in(&list.text)),
                Err(error) => self.config.warnings.push(format!(
                    "the sites in {} are not blocked, as it cannot be read: {error}",
                    file.display()
                )),
            }
        }
    }
}

/// One site a line, or a hosts file, in which an address stands before the names.
fn sites_in(text: &str) -> impl Iterator<Item = String> {
    text.split(['\n', '\r']).flat_map(|line| {
        let words: Vec<&str> =
            line.split_whitespace().take_while(|w| !w.starts_with('#')).collect();
        let is_hosts_line = words.len() > 1 && words[0].parse::<std::net::IpAddr>().is_ok();
        // A hosts file also names this machine, which it does not mean to block.
        let is_site = move |word: &&str| !is_hosts_line || word.contains('.');
        words.into_iter().skip(is_hosts_line.into()).filter(is_site).map(String::from)
    })
}

fn not_a_section(prefix: &str, node: &Node) -> Fault {
    let mut names = KEYS.iter().flat_map(Key::spellings);
    let example = names.find_map(|name| name.strip_prefix(prefix)).unwrap_or("key");
    let subject = prefix.strip_suffix('.').unwrap_or("the file");
    node.fault(format!(
        "{subject} must hold keys such as `{example}: …`, with a space after each colon"
    ))
}
