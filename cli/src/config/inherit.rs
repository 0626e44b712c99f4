//! What `shim.yaml` leaves unset, taken from Hermes Agent's files. No fault in those is an error.

use std::path::{Path, PathBuf};

use super::allowlist::AllowlistEntry;
use super::keys::{self, KEYS, Key};
use super::load::{Loader, MAX_FILE, Scope, not_a_section};
use super::read::Reader;
use super::yaml::{self, Fault, Node, Value};
use super::{Mode, Origin, misplaced, model};

/// One `config.yaml`.
pub struct HermesFile {
    pub path: PathBuf,
    pub root: Node,
    managed: bool,
}

impl HermesFile {
    pub fn origin(&self, node: &Node) -> Origin {
        Origin::Hermes { line: node.line, managed: self.managed }
    }
}

impl Loader<'_> {
    pub fn inherit(&mut self, scope: Scope) {
        let is_wanted = |key: &&Key| scope == Scope::All || keys::is_for_the_judge(key.name);
        let managed = self.paths.hermes.managed.iter().map(|dir| (dir.join("config.yaml"), true));
        let best_first = managed.chain([(self.paths.hermes_config_file(), false)]);
        let files: Vec<HermesFile> =
            best_first.filter_map(|(path, managed)| self.open(path, managed)).collect();
        for file in &files {
            for fault in &misplaced::keys(&file.root) {
                self.warn(&file.path, fault);
            }
            for key in KEYS.iter().filter(is_wanted) {
                self.inherit_key(key, file);
            }
        }
        // Saving an entry copies the inherited ones into our file. They are announced all the same.
        let theirs = files.iter().filter_map(|file| file.root.get(keys::ALLOWLIST));
        let texts = theirs.flat_map(Node::items).filter_map(Node::text);
        self.config.hermes_allowlist =
            texts.map(|text| AllowlistEntry::Text(text.trim().into())).collect();
        if self.config.mode == Mode::Off
            && !matches!(self.config.origin(keys::MODE), Origin::Own { .. })
        {
            // People switch Hermes's prompts off in order to use ours.
            self.config.mode = Mode::Manual;
            self.config.origins.retain(|(name, _)| *name != keys::MODE);
        }
        if scope == Scope::All {
            model::settle(&mut self.config, &files, self.paths);
        }
    }

    fn open(&mut self, path: PathBuf, managed: bool) -> Option<HermesFile> {
        let problem = match self.read(&path, MAX_FILE).transpose()? {
            Ok(decoded) => match self.parse_or_salvage(&path, &decoded.text) {
                Ok(root) if matches!(root.value, Value::Map(_) | Value::Null) => {
                    if let Some((line, cause)) = decoded.flaw() {
                        self.warn(&path, &Fault { line, message: cause.into() });
                    }
                    return Some(HermesFile { path, root, managed });
                }
                Ok(root) => not_a_section("", &root).to_string(),
                Err(fault) => fault.to_string(),
            },
            Err(error) => error.to_string(),
        };
        self.config.warnings.push(format!("using nothing from {}: {problem}", path.display()));
        None
    }

    /// A fault in another section must not cost what the user has ruled out.
    fn parse_or_salvage(&mut self, path: &Path, text: &str) -> Result<Node, Fault> {
        let fault = match yaml::parse(text) {
            Ok(root) => return Ok(root),
            Err(fault) => fault,
        };
        match yaml::parse(&yaml::sections(text, &["approvals", "security"])) {
            Ok(root) if !root.is_null() => {
                let message = fault.message + "; only `approvals` and `security` are used";
                self.warn(path, &Fault { message, ..fault });
                Ok(root)
            }
            _ => Err(fault),
        }
    }

    fn inherit_key(&mut self, key: &Key, file: &HermesFile) {
        if self.is_set(key.name) {
            return;
        }
        if let Some(node) = key.in_hermes.iter().find_map(|path| file.root.get(path))
            && let Err(fault) = self.set(key, node, file.origin(node), &file.path)
        {
            self.warn(&file.path, &Fault { message: fault.message + "; it is ignored", ..fault });
        }
        for (node, repeat) in key.in_hermes.iter().flat_map(|path| file.root.hidden(path)) {
            // Hermes drops these globs, but whoever wrote them meant them.
            let is_deny = key.name == keys::DENY;
            if is_deny && let Ok(globs) = Reader::new(key.name, node, self.paths, true).globs() {
                super::extend_distinct(&mut self.config.deny, &globs);
                self.config.origins.push((key.name, file.origin(node)));
            }
            let message = format!(
                "{} {}, as a second `{}` on line {} takes the place of the first; merge the two",
                key.name,
                if is_deny { "is ignored by Hermes" } else { "is ignored" },
                repeat.text().unwrap_or_default(),
                repeat.line
            );
            self.warn(&file.path, &node.fault(message));
        }
    }
}
