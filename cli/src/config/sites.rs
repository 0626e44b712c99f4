//! The blocked sites: those in the settings, and those in their shared files.

use std::borrow::Cow;
use std::net::IpAddr;
use std::path::Path;

use hermes_shim_rules::typography;

use super::keys;
use super::load::Loader;
use super::yaml::Fault;

const MAX_SHARED_FILE: u64 = 64 << 20;

impl Loader<'_> {
    pub fn gather_blocked_sites(&mut self) {
        let blocklist = self.config.blocklist.clone();
        if !blocklist.enabled {
            let lists = [
                (keys::BLOCKED_DOMAINS, blocklist.domains.len()),
                (keys::BLOCKLIST_FILES, blocklist.shared_files.len()),
            ];
            if let Some((key, _)) = lists.into_iter().find(|(_, length)| *length > 0)
                && !self.is_set(keys::BLOCKLIST_ENABLED)
            {
                let place = self.config.origin(key);
                let switch = keys::BLOCKLIST_ENABLED;
                let hint = format!("{place}: no site is blocked until {switch} is true");
                self.config.warnings.push(hint);
            }
            return;
        }
        self.config.blocked_sites = blocklist.domains;
        for file in &blocklist.shared_files {
            let found = self.read(file, MAX_SHARED_FILE);
            match found.and_then(|text| text.ok_or_else(|| nix::Error::ENOENT.into())) {
                Ok(list) => match list.flaw() {
                    Some((line, cause)) => {
                        self.warn(file, &Fault { line, message: cause.into() });
                        self.take_sites(&list.text, None);
                    }
                    None => self.take_sites(&list.text, Some(file)),
                },
                Err(error) => self.config.warnings.push(format!(
                    "the sites in {} are not blocked, as it cannot be read: {error}",
                    file.display()
                )),
            }
        }
    }

    /// One site a line, or a hosts file, in which an address stands before the names. The first
    /// word that is no site is reported as in `file`.
    fn take_sites(&mut self, text: &str, mut file: Option<&Path>) {
        for (index, line) in text.lines().enumerate() {
            let line: Cow<'_, str> =
                if line.is_ascii() { line.into() } else { typography::plain(line).into() };
            let words = line.split([' ', '\t', ',', ';', '"', '\'', '•']);
            let words =
                words.map(|word| word.trim_start_matches('-')).filter(|word| !word.is_empty());
            let words: Vec<&str> = words.take_while(|word| !word.starts_with(['#', '!'])).collect();
            let is_hosts_line = words.len() > 1 && words[0].parse::<IpAddr>().is_ok();
            // A hosts file also names this machine, which it does not mean to block.
            let names = words.iter().skip(is_hosts_line.into());
            for site in
                names.filter(|word| !is_hosts_line || word.contains('.')).map(|word| bare(word))
            {
                if !is_site(site)
                    && let Some(file) = file.take()
                {
                    self.warn(file, &Fault { line: index + 1, message: complaint(site) });
                }
                self.config.blocked_sites.push(site.into());
            }
        }
    }
}

/// Without the marks by which other programs' lists mean a site with its subdomains.
pub fn bare(word: &str) -> &str {
    let word = word.strip_prefix("||").map_or(word, |rest| rest.trim_end_matches('^'));
    word.strip_prefix('.').unwrap_or(word)
}

/// Whether it could name a host, with or without the rest of a URL.
pub fn is_site(word: &str) -> bool {
    let rest = word.split_once("://").map_or(word, |(_, rest)| rest);
    let host = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let fits = |c: char| {
        c.is_ascii_alphanumeric() || "*.-_:@%[]".contains(c) || !c.is_ascii() && c != '\u{fffd}'
    };
    !host.is_empty() && !host.ends_with(':') && !host.contains("..") && host.chars().all(fits)
}

pub fn complaint(word: &str) -> String {
    let shown: String = typography::spelled_out(word).chars().take(80).collect();
    format!("`{shown}` is no site; write a name such as example.com or *.example.com")
}
