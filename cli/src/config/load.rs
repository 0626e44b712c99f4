//! Reading `shim.yaml`, and putting the files together.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::keys::{self, KEYS, Key};
use super::read::Reader;
use super::stamp::Stamp;
use super::{Config, ConfigError, Origin, dotenv, misplaced};
use crate::base::encoding::{self, Decoded};
use crate::base::paths::Paths;
use crate::config::yaml::{self, Fault, Node, Value};

/// The newest format of `shim.yaml`. A file that names none is of the first.
const VERSION: u32 = 1;
const MOST_REMARKS: usize = 10;
pub const MAX_FILE: u64 = 16 << 20;

/// How much of Hermes's files is read. All of `shim.yaml` always is.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    Judge,
}

pub fn load(paths: &Paths, scope: Scope) -> Result<Config, ConfigError> {
    let mut loader = Loader { paths, config: Config::default() };
    let file = paths.config_file();
    match loader.read(&file, MAX_FILE) {
        Ok(None) => {}
        Ok(Some(own)) => loader.own(&own).map_err(|fault| ConfigError::Invalid { file, fault })?,
        Err(cause) => return Err(ConfigError::Unreadable { file, cause }),
    }
    loader.inherit(scope);
    if scope == Scope::All {
        loader.config.warnings.extend(misplaced::files(paths));
        loader.config.warnings.extend(dotenv::warnings(paths));
    }
    Ok(loader.finish())
}

/// What `text` alone would set as `shim.yaml`.
pub fn check_text(paths: &Paths, text: &Decoded) -> Result<Config, Fault> {
    let mut loader = Loader { paths, config: Config::default() };
    loader.own(text)?;
    Ok(loader.config)
}

pub struct Loader<'a> {
    pub paths: &'a Paths,
    pub config: Config,
}

impl Loader<'_> {
    pub fn read(&mut self, path: &Path, limit: u64) -> io::Result<Option<Decoded>> {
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

    pub fn warn(&mut self, file: &Path, fault: &Fault) {
        self.config.warnings.push(format!("{}, {fault}", file.display()));
    }

    pub fn is_set(&self, key: &str) -> bool {
        *self.config.origin(key) != Origin::Default
    }

    pub fn set(
        &mut self,
        key: &Key,
        node: &Node,
        origin: Origin,
        file: &Path,
    ) -> Result<(), Fault> {
        let inherited = matches!(origin, Origin::Hermes { .. });
        let mut reader = Reader::new(key.name, node, self.paths, inherited);
        (key.set)(&mut self.config, &mut reader)?;
        let (told, untold) = reader.remarks.split_at(reader.remarks.len().min(MOST_REMARKS));
        for remark in told {
            self.warn(file, remark);
        }
        if let Some(next) = untold.first() {
            let message =
                format!("{} has {} more such faults from here on", key.name, untold.len());
            self.warn(file, &Fault { line: next.line, message });
        }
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

    fn finish(mut self) -> Config {
        self.config.spread_dm_behavior();
        self.config.profile_in_files = self.config.profile;
        self.gather_blocked_sites();
        self.config
    }
}

pub fn not_a_section(prefix: &str, node: &Node) -> Fault {
    let mut names = KEYS.iter().flat_map(Key::spellings);
    let example = names.find_map(|name| name.strip_prefix(prefix)).unwrap_or("key");
    let subject = prefix.strip_suffix('.').unwrap_or("the file");
    node.fault(format!(
        "{subject} must hold keys such as `{example}: …`, with a space after each colon"
    ))
}
