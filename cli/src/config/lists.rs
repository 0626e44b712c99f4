//! Reading lists as they were meant.
//!
//! YAML takes a list with a slip in its layout for one long text, and a pasted item may hold
//! characters that only look plain. Either would match nothing.

use std::path::PathBuf;

use hermes_shim_rules::typography::{self, is_dash};

use super::allowlist::{Allowlist, AllowlistEntry};
use super::read::Reader;
use super::yaml::{self, Fault, Node};
use super::{dotenv, sites};

/// Hermes wraps a long item when it saves its file, but never before this column.
const WRAPPED_ROW: usize = 60;
const LAYOUT: &str = "write each item as `- item` on a line of its own, all equally indented";

impl<'a> Reader<'a> {
    /// Each glob as it is written, and as it was probably meant.
    pub fn globs(&mut self) -> Result<Vec<String>, Fault> {
        let mut globs = Vec::new();
        for (item, text) in self.texts()? {
            let pieces = self.pieces(item, text);
            // No command starts with a dash, and such a glob would have every exec reported.
            if pieces != [text] && without_bullet(text).is_none() {
                globs.push(text.to_owned());
            }
            for glob in pieces {
                let mut readings = typography::readings(&glob);
                if let Some(meant) = readings.last() {
                    let shown = typography::spelled_out(&glob);
                    let cause = typography::CAUSE;
                    let message = format!("`{shown}` has {cause}, so `{meant}` is blocked too");
                    self.remark(item, format!("{message}; type it again"));
                } else if glob.starts_with('^') || glob.starts_with("$ ") {
                    let advice = "write a glob for the whole command, such as `git push*`";
                    self.remark(item, format!("`{glob}` matches no command; {advice}"));
                }
                if self.inherited
                    && let (expanded, None) = dotenv::expand(&glob, |name| self.var(name))
                    && expanded != glob
                {
                    readings.push(expanded);
                }
                globs.extend([glob].into_iter().chain(readings));
            }
        }
        Ok(globs)
    }

    /// Globs for paths. One that was typed wrongly only leaves more saved, so it is taken as it is.
    pub fn path_globs(&mut self) -> Result<Vec<String>, Fault> {
        let mut globs = Vec::new();
        for (item, text) in self.texts()? {
            for glob in self.pieces(item, text) {
                if !typography::readings(&glob).is_empty() {
                    let shown = typography::spelled_out(&glob);
                    let cause = typography::CAUSE;
                    self.remark(item, format!("`{shown}` has {cause}; type it again"));
                }
                globs.push(glob);
            }
        }
        Ok(globs)
    }

    /// A list of words that hold no comma or space, so that `a, b` can only mean two.
    pub fn names(&mut self) -> Result<Vec<String>, Fault> {
        Ok(self.texts()?.into_iter().flat_map(|(_, text)| words(text)).collect())
    }

    pub fn sites(&mut self) -> Result<Vec<String>, Fault> {
        let mut all = Vec::new();
        for (item, text) in self.texts()? {
            for site in words(text).iter().map(|word| sites::bare(word)) {
                if !sites::is_site(site) {
                    self.remark(item, sites::complaint(site));
                }
                all.push(site.to_owned());
            }
        }
        Ok(all)
    }

    /// Paths that are absolute, start with `~/`, or lie in `$HERMES_HOME`.
    pub fn files(&mut self) -> Result<Vec<PathBuf>, Fault> {
        let paths = self.paths;
        let folder = if self.inherited { paths.hermes_profile() } else { &paths.hermes_home };
        let mut files = Vec::new();
        for (item, text) in self.texts()? {
            for piece in self.pieces(item, text) {
                let name = typography::unquoted(&piece);
                files.push(
                    name.strip_prefix("~/").map_or(folder.join(name), |it| paths.home.join(it)),
                );
            }
        }
        Ok(files)
    }

    /// An entry loosens the guard, so it is never guessed at.
    pub fn allowlist(&mut self) -> Result<Allowlist, Fault> {
        let node = self.node;
        for (item, text) in node.items().iter().filter_map(|item| Some((item, item.text()?.trim())))
        {
            let shown = typography::spelled_out(text);
            if !text.is_empty() && self.split(item, text) != [text] {
                self.remark(item, format!("`{shown}` is read as one entry; {LAYOUT}"));
            } else if !text.is_ascii() && !typography::readings(text).is_empty() {
                self.remark(item, format!("`{shown}` has {}; type it again", typography::CAUSE));
            }
        }
        let mut entries = Vec::new();
        for item in node.items() {
            let Some(entry) = AllowlistEntry::from_node(item)? else { continue };
            if let Some(flaw) = entry.flaw() {
                self.remark(item, flaw);
            }
            entries.push(entry);
        }
        Ok(entries.into_iter().collect())
    }

    /// The items that are not empty. In Hermes's file a bad one does not spoil the others.
    fn texts(&mut self) -> Result<Vec<(&'a Node, &'a str)>, Fault> {
        let mut texts = Vec::new();
        for item in self.node.items().iter().filter(|item| !item.is_null()) {
            let misfit = || format!("each item of {} must be text; put it in quotes", self.key);
            match item.text().map(str::trim) {
                Some("") => {}
                Some(text) => texts.push((item, text)),
                None if self.inherited => {
                    self.remarks.push(item.fault(misfit() + ", as it is ignored"))
                }
                None => return Err(item.fault(misfit())),
            }
        }
        Ok(texts)
    }

    /// The items that `item` stands for, with a remark if that is not just itself.
    fn pieces(&mut self, item: &Node, text: &str) -> Vec<String> {
        let pieces = self.split(item, text);
        if pieces != [text] {
            let shown = pieces.iter().take(5).map(|piece| format!("`{piece}`")).collect::<Vec<_>>();
            let more = if pieces.len() > shown.len() { " and more" } else { "" };
            self.remark(
                item,
                format!(
                    "this is no proper list, and is read as {}{more}; {LAYOUT}",
                    shown.join(", ")
                ),
            );
        }
        pieces
    }

    fn split(&self, item: &Node, text: &str) -> Vec<String> {
        let is_lone = std::ptr::eq(item, self.node);
        // `hermes config set` stores a list as its text.
        if is_lone
            && text.starts_with('[')
            && text.contains([',', '"', '\''])
            && let Ok(list) = yaml::parse(text)
        {
            return list.items().iter().filter_map(Node::text).map(String::from).collect();
        }
        let is_folded = !item.rows.is_empty();
        let rows: Vec<&str> = match is_folded {
            true => item.rows.iter().map(String::as_str).collect(),
            false => text.lines().map(str::trim).collect(),
        };
        let mut pieces = Vec::<String>::new();
        let mut previous = "";
        for row in
            rows.iter().filter(|row| !row.is_empty() && (rows.len() == 1 || !row.starts_with('#')))
        {
            let bare = without_bullet(row);
            let starts_item = match bare {
                Some(bare) => {
                    is_lone || row.ends_with(&format!(" {bare}")) || previous.len() < WRAPPED_ROW
                }
                None => !is_folded || is_lone && !row.starts_with("--"),
            };
            match pieces.last_mut().filter(|_| !starts_item) {
                Some(last) => *last += &format!(" {row}"),
                None if rows.len() == 1 && bare.is_none() => pieces.push((*row).into()),
                None => pieces.push(typography::unquoted(bare.unwrap_or(row)).into()),
            }
            previous = row;
        }
        if let [only] = &pieces[..]
            && is_lone
            && only.contains("*, ")
        {
            pieces = only.split(", ").map(|piece| piece.trim().to_owned()).collect();
        }
        // A glob of stars alone would block everything.
        pieces.retain(|piece| piece == text || piece.contains(|c| c != '*' && c != ' '));
        pieces
    }

    fn remark(&mut self, item: &Node, message: String) {
        self.remarks.push(item.fault(format!("{}: {message}", self.key)));
    }
}

/// What follows a list's dash, or the sign that a word processor made of it.
fn without_bullet(row: &str) -> Option<&str> {
    let rest = typography::trim_start(row).strip_prefix(|c| is_dash(c) || "•◦▪·".contains(c))?;
    (!rest.starts_with(is_dash)).then(|| typography::trim_start(rest))
}

fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for row in text.lines().map(typography::plain) {
        let all =
            row.split([',', ';', ' ', '"', '\'', '•']).map(|word| word.trim_start_matches('-'));
        let meant = all.take_while(|word| !word.starts_with('#'));
        words.extend(meant.filter(|word| !["", "[", "]"].contains(word)).map(String::from));
    }
    words
}
