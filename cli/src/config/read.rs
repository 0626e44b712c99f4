//! Reading one YAML value as the type that its key needs.

use std::time::Duration;

use clap::ValueEnum;
use hermes_shim_rules::{Profile, typography};

use super::{Mode, Secret, dotenv, parse_profile};
use crate::base::paths::Paths;
use crate::config::yaml::{Fault, Node};

/// Far beyond any real wait, and small enough to add to a clock.
const LONGEST_WAIT: f64 = 365.0 * 86_400.0;
const SECONDS: &[(&[&str], f64)] = &[
    (&["", "s", "sec", "second", "seconds"], 1.0),
    (&["m", "min", "minute", "minutes"], 60.0),
    (&["h", "hour", "hours"], 3600.0),
    (&["d", "day", "days"], 86_400.0),
    (&["w", "week", "weeks"], 7.0 * 86_400.0),
];
const BYTES: &[(&[&str], f64)] = &[
    (&["", "b"], 1.0),
    (&["k", "kb", "kib"], 1024.0),
    (&["m", "mb", "mib"], 1024.0 * 1024.0),
    (&["g", "gb", "gib"], 1024.0 * 1024.0 * 1024.0),
];
const NO_UNIT: &[(&[&str], f64)] = &[(&[""], 1.0)];
/// A smaller size is a forgotten unit.
const SMALLEST_SIZE: f64 = 1024.0;

pub struct Reader<'a> {
    pub key: &'a str,
    pub node: &'a Node,
    pub paths: &'a Paths,
    /// The value is from one of Hermes's files.
    pub inherited: bool,
    /// What was understood, but deserves a word.
    pub remarks: Vec<Fault>,
}

impl<'a> Reader<'a> {
    pub fn new(key: &'a str, node: &'a Node, paths: &'a Paths, inherited: bool) -> Self {
        Self { key, node, paths, inherited, remarks: Vec::new() }
    }

    pub fn var(&self, name: &str) -> Option<String> {
        if self.inherited {
            dotenv::hermes_var(self.paths, name)
        } else {
            dotenv::var(self.paths, name)
        }
    }

    fn expected(&self, what: &str) -> Fault {
        let found = self.node.text().map(|text| format!(", not `{text}`")).unwrap_or_default();
        self.node.fault(format!("{} must be {what}{found}", self.key))
    }

    /// The value in lower case, with YAML's spellings of true and false as `on` and `off`.
    fn word(&self) -> String {
        let word = typography::unquoted(self.node.text().unwrap_or_default());
        let word = typography::plain(word).to_lowercase();
        match word.as_str() {
            "true" | "yes" => "on".into(),
            "false" | "no" => "off".into(),
            _ => word,
        }
    }

    pub fn switch(&self) -> Result<bool, Fault> {
        match self.word().as_str() {
            "on" | "1" => Ok(true),
            "off" | "0" => Ok(false),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn choice<T: ValueEnum>(&self) -> Result<T, Fault> {
        T::from_str(&self.word(), true).map_err(|_| {
            let values = T::value_variants().iter().filter_map(T::to_possible_value);
            let names: Vec<String> = values.map(|value| value.get_name().into()).collect();
            self.expected(&format!("one of {}", names.join(", ")))
        })
    }

    pub fn mode(&mut self) -> Result<Mode, Fault> {
        match self.word().as_str() {
            "on" => Ok(Mode::Manual),
            "auto" => {
                self.remarks.push(self.node.fault(
                    "approvals.mode `auto` is read as `manual`, since silence must never approve",
                ));
                Ok(Mode::Manual)
            }
            _ => self.choice(),
        }
    }

    pub fn profile(&self) -> Result<Profile, Fault> {
        parse_profile(&self.word()).map_err(|_| self.expected("relaxed, balanced or strict"))
    }

    fn quantity(&self, units: &[(&[&str], f64)]) -> Option<f64> {
        let word = self.word().replace('_', "");
        let number = word.trim_end_matches(char::is_alphabetic);
        let (_, scale) = units.iter().find(|(names, _)| names.contains(&&word[number.len()..]))?;
        let value = number.trim().parse::<f64>().ok()? * scale;
        (value.is_finite() && value >= 0.0).then_some(value)
    }

    pub fn duration(&self) -> Result<Duration, Fault> {
        let seconds = self.quantity(SECONDS).map(|seconds| seconds.min(LONGEST_WAIT));
        seconds.map(Duration::from_secs_f64).ok_or_else(|| self.expected("a number of seconds"))
    }

    /// It needs its unit: a bare 14 could be meant as days, and as seconds would drop every save.
    pub fn age(&self) -> Result<Duration, Fault> {
        let seconds = self.quantity(SECONDS).filter(|_| self.word().ends_with(char::is_alphabetic));
        let age = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        age.ok_or_else(|| self.expected("a time with its unit, such as 14d or 12h"))
    }

    pub fn size(&self) -> Result<u64, Fault> {
        let bytes = self.quantity(BYTES).filter(|bytes| *bytes >= SMALLEST_SIZE);
        bytes.map(|bytes| bytes as u64).ok_or_else(|| self.expected("a size such as 512MB"))
    }

    pub fn size_or_zero(&self) -> Result<u64, Fault> {
        if self.quantity(BYTES) == Some(0.0) { Ok(0) } else { self.size() }
    }

    pub fn number(&self) -> Result<f64, Fault> {
        self.quantity(NO_UNIT).ok_or_else(|| self.expected("a number"))
    }

    pub fn count(&self) -> Result<u64, Fault> {
        let whole = self.quantity(NO_UNIT).filter(|number| number.fract() == 0.0);
        whole.map(|number| number as u64).ok_or_else(|| self.expected("a whole number"))
    }

    /// Text with `${NAME}` expanded. Hermes writes an empty string for what is unset.
    pub fn text(&mut self) -> Result<Option<String>, Fault> {
        let text = self.node.text().ok_or_else(|| self.expected("text"))?;
        match dotenv::expand(typography::unquoted(text), |name| self.var(name)) {
            (text, None) => Ok(Some(text).filter(|text| !text.is_empty())),
            (_, Some(name)) => {
                let message = format!("{} is left unset, as the variable {name} is", self.key);
                self.remarks.push(self.node.fault(message));
                Ok(None)
            }
        }
    }

    pub fn secret(&mut self) -> Result<Option<Secret>, Fault> {
        Ok(self.text()?.map(Secret::new))
    }
}
