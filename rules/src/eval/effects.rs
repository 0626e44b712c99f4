//! The effects that packs declare: what a program runs, queries, sends, prints and writes.

use super::{Call, Eval};
use crate::pack::notation::{Place, Source};
use crate::pack::schema::{Prints, ProgramEntry};
use crate::paths::{Filter, Removal, join};
use crate::value::{self, DECODED, DOWNLOADED, SOCKET};

impl Eval<'_> {
    pub(super) fn apply_effects(&mut self, call: &Call<'_>) -> Option<String> {
        self.apply_network(call);
        self.apply_queries(call);
        let shown = self.show_files(call);
        let mut output = self.printed(call);
        for file in call.select(|entry| &entry.writes) {
            self.write(file);
        }
        self.remove(&call.select(|entry| &entry.deletes), Removal::RECURSIVE);
        for device in call.select(|entry| &entry.formats) {
            self.format(device);
        }
        let mut saved = call.select(|entry| &entry.saves);
        let to_stdout = saved.iter().any(|file| matches!(*file, "-" | "/dev/stdout"));
        if call.entries.iter().any(|(entry, _)| entry.saves_url_name) && saved.is_empty() {
            let urls = call
                .select(|entry| &entry.urls)
                .into_iter()
                .chain(call.select(|entry| &entry.hosts));
            saved.extend(
                urls.filter_map(|url| url.split(['?', value::ANY_ONE]).next()?.rsplit('/').next()),
            );
        }
        let folder = call.args.value("--directory-prefix").filter(|_| !call.args.has("-O"));
        let folder = folder.or(call.args.value("--output-dir"));
        for file in saved.iter().filter(|file| !matches!(**file, "" | "-")) {
            let file = &folder.map_or((*file).to_owned(), |folder| join(folder, file));
            self.write(file);
            if !self.is_made_from(output.as_deref().unwrap_or_default(), file) {
                self.replace(file, None);
            }
            self.save(
                file,
                output.as_deref().unwrap_or(value::OUTPUT.encode_utf8(&mut [0; 4])),
                false,
            );
        }
        if !saved.is_empty() && !to_stdout {
            output = Some(value::OUTPUT.into());
        }
        for &(entry, skipped) in &call.entries {
            let opened = self.open_payload(call, entry, skipped);
            let by_logic = entry.logic.and_then(|logic| self.apply_logic(logic, call, skipped));
            // A logic that only knows that something is printed leaves what another one knew.
            let by_logic = by_logic.filter(|_| output.is_none() || entry.language.is_none());
            output = opened.or(by_logic).or(output);
        }
        match output {
            Some(output) if !output.contains(&shown) && saved.is_empty() => Some(output + &shown),
            None if !shown.is_empty() => Some(self.derived(call.stdin) + &shown),
            output => output,
        }
    }

    /// The texts that one kind of source gives, each with whether it stands in the argv.
    pub fn gather(
        &mut self,
        call: &Call<'_>,
        sources: fn(&ProgramEntry) -> &Vec<Source>,
    ) -> Vec<(String, bool)> {
        let mut texts = Vec::new();
        for &(entry, skipped) in &call.entries {
            texts.extend(self.gather_from(call, sources(entry), skipped));
        }
        texts
    }

    pub fn gather_from(
        &mut self,
        call: &Call<'_>,
        sources: &[Source],
        skipped: usize,
    ) -> Vec<(String, bool)> {
        let mut texts = Vec::new();
        for source in sources {
            let words = call.args.select(source, skipped);
            if source.contents || source.place == Place::Stdin {
                texts.extend(
                    words.iter().map(|file| (self.marked_contents(file, call.stdin), false)),
                );
            } else {
                texts.extend(words.iter().map(|&word| (word.to_owned(), true)));
            }
        }
        self.budget.spend(texts.iter().map(|(text, _)| text.len()).sum());
        texts
    }

    fn printed(&mut self, call: &Call<'_>) -> Option<String> {
        let &(entry, skipped) =
            call.entries.iter().rev().find(|(entry, _)| entry.prints.is_some())?;
        let input = |eval: &mut Self| {
            let is_used = eval.setting.captured
                || call.entries.iter().any(|(entry, _)| !entry.saves.is_empty());
            let files = call.args.after(skipped).iter().take(if is_used { 64 } else { 0 });
            let read: Vec<String> = files.map(|file| eval.contents(file)).collect();
            let known =
                read.iter().filter(|text| !text.starts_with(value::OUTPUT) || text.len() > 4);
            known.fold(call.stdin.to_owned(), |all, text| all + text)
        };
        Some(match entry.prints? {
            Prints::Download => DOWNLOADED.into(),
            Prints::Socket => SOCKET.into(),
            Prints::Credential => self.printed_credential(call.name),
            Prints::Decoded => {
                let input = input(self);
                format!("{DECODED}{}", self.derived(&input))
            }
            Prints::Derived => {
                let input = input(self);
                self.within(|setting| setting.captured = true, |eval| eval.derived(&input))
            }
            Prints::Input => {
                let input = input(self);
                self.narrow(self.without_stored_files(input), Filter::narrowed())
            }
        })
    }
}
