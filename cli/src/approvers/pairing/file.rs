//! `pairing.json`: every platform's ledger, private, and replaced whole under a lock.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::Ledger;
use crate::base::atomic_file;
use crate::base::paths::Paths;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u32,
    platforms: BTreeMap<String, Ledger>,
}

pub struct Store {
    dir: PathBuf,
}

impl Store {
    pub fn new(paths: &Paths) -> Self {
        Self { dir: paths.data_dir() }
    }

    pub fn ledger(&self, platform: &str) -> anyhow::Result<Ledger> {
        Ok(self.load()?.platforms.remove(platform).unwrap_or_default())
    }

    /// Changes one platform's ledger. A file that cannot be read is left as it is.
    pub fn update<T>(
        &self,
        platform: &str,
        change: impl FnOnce(&mut Ledger) -> T,
    ) -> anyhow::Result<T> {
        let cannot_save = || format!("cannot save {}", self.file().display());
        let _lock = atomic_file::lock(&self.dir.join("pairing.lock")).with_context(cannot_save)?;
        let mut contents = self.load()?;
        let ledger = contents.platforms.entry(platform.to_owned()).or_default();
        let before = ledger.clone();
        let result = change(ledger);
        if *ledger != before {
            let text = serde_json::to_string_pretty(&contents)? + "\n";
            atomic_file::replace(&self.file(), text.as_bytes()).with_context(cannot_save)?;
        }
        Ok(result)
    }

    fn file(&self) -> PathBuf {
        self.dir.join("pairing.json")
    }

    fn load(&self) -> anyhow::Result<Contents> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let file = self.file();
        let bytes = match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Contents { version: VERSION, platforms: BTreeMap::new() });
            }
            other => other.with_context(|| format!("cannot read {}", file.display()))?,
        };
        let damaged =
            || format!("{} is damaged; mend it, or move it away and pair again", file.display());
        let Versioned { version } = serde_json::from_slice(&bytes).with_context(damaged)?;
        ensure!(
            version <= VERSION,
            "{} has format version {version}, from a newer hermes-shim; upgrade this one",
            file.display()
        );
        serde_json::from_slice(&bytes).with_context(damaged)
    }
}
