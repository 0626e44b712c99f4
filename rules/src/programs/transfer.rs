//! Programs that move and copy files.

use crate::eval::{Call, Damage, Eval};
use crate::finding::Stake;
use crate::pack::builtin::lists;
use crate::pack::schema::Logic;
use crate::paths::{Removal, basename, is_listed, is_regenerable_name, join, parent};
use crate::value::{self, STAR};
use crate::world::FileKind;

impl Eval<'_> {
    /// `mv`, `cp`, `install` and `ln`, which place each source at or in a destination.
    pub(super) fn transfer(&mut self, logic: Logic, call: &Call<'_>) {
        let args = &call.args;
        let (destination, sources) = match (args.value("-t"), args.after(0)) {
            (Some(folder), sources) => (folder, sources),
            (None, [_]) if logic == Logic::Link => (".", args.after(0)),
            (None, [sources @ .., destination]) => (*destination, sources),
            (None, []) => return,
        };
        if call.name.ends_with("install") && args.has("-d") {
            return;
        }
        let resolved = self.resolve(destination, !args.has("-n") || logic != Logic::Link);
        let into_folder = !args.has("-T")
            && (args.has("-t")
                || sources.len() > 1
                || destination.ends_with('/')
                || self.kind_of(&resolved) == Some(FileKind::Folder));
        for source in sources {
            let name = Some(basename(source)).filter(|name| !name.starts_with(value::is_hole));
            let placed = match into_folder {
                true => join(destination, name.unwrap_or("…")),
                false => destination.to_owned(),
            };
            self.change(&placed, logic == Logic::Copy);
            let keeps_old = match logic {
                Logic::Link => !args.has("-f"),
                _ => {
                    args.has("-n")
                        || args.value("--update").is_some_and(|mode| mode.starts_with("none"))
                }
            };
            if !keeps_old && !args.has_any(&["-b", "--backup"]) {
                self.replace_from(source, &placed);
            }
            if logic != Logic::Link {
                self.note_copied(source);
            }
            match logic {
                Logic::Copy if *source == "/dev/null" => self.empty(&[destination]),
                Logic::Move => self.move_away(source, &placed),
                Logic::Link if args.has("-s") => {
                    self.links.insert(self.resolve(&placed, false), (*source).to_owned());
                }
                _ => {}
            }
            let contents = self.contents(source);
            if contents.parse() != Ok(value::OUTPUT) {
                self.save(&placed, &contents, false);
                self.destinations.insert(self.absolute(&placed));
            }
        }
        if let Some(mode) = args.value("-m") {
            self.check_mode(mode, &[destination]);
        }
    }

    /// Judges what a copy of `source` at `placed` would replace, and at the top of a folder.
    fn replace_from(&mut self, source: &str, placed: &str) {
        if value::has_wildcard(source) && !self.setting.sensed {
            let folder = self.absolute(placed);
            for file in self.matches_of(&self.absolute(source)) {
                self.replace(&join(parent(&folder), basename(&file)), Some(&file));
            }
        }
        self.replace(placed, Some(source));
        let is_folder = |path: &str| self.kind_of(&self.absolute(path)) == Some(FileKind::Folder);
        if is_folder(placed) && is_folder(source) {
            for name in self.names_in(&self.absolute(source)).into_iter().flatten() {
                self.replace(&join(placed, &name), Some(&join(source, &name)));
            }
        }
    }

    fn move_away(&mut self, source: &str, destination: &str) {
        let destination = self.resolve(destination, true);
        if destination == "/dev/null" || parent(&destination) == "/dev/null" {
            return self
                .remove(&[source], Removal { recursive: true, rule: Some("delete.recursive") });
        }
        let Some(source) = self.on_host(source) else { return };
        let pattern = self.resolve(&source, false);
        if self.is_vital(&pattern) {
            return self.report_outside("hardline.move", Damage::named([pattern]));
        }
        for path in self.matches_of(&pattern) {
            if self.setting.live && value::is_exact(&path) && self.kind_of(&path).is_none() {
                continue;
            }
            let rule = match self.touches_guard(&path, true) {
                true => Some("guard.files"),
                false => self.protection_of(&path, true).or_else(|| self.protection_within(&path)),
            };
            if let Some(rule) = rule.map(str::to_owned) {
                return self.report_outside(&rule, Damage::named([pattern]));
            }
            let is_temporary = self.is_temporary(&destination) || self.is_temp_folder(&destination);
            if is_temporary && self.is_persons_folder(&path) {
                let stakes = vec![Stake::Tree(value::to_path(&path))];
                self.report_outside("delete.move-to-temp", Damage { targets: vec![path], stakes });
            }
        }
        if !self.is_temporary(&pattern) && !is_regenerable_name(basename(&pattern)) {
            self.fill(&destination);
        }
    }

    /// Whether a path is the workspace or a folder outside it, and no scratch.
    fn is_persons_folder(&self, path: &str) -> bool {
        let is_folder = match self.kind_of(path) {
            Some(kind) => kind == FileKind::Folder,
            None => value::is_exact(path) && !basename(path).trim_start_matches('.').contains('.'),
        };
        is_folder
            && self.in_workspace(path).is_none_or(str::is_empty)
            && !is_listed(lists::CACHES, basename(path))
            && !self.is_scratch(path)
    }

    pub(super) fn rsync(&mut self, call: &Call<'_>) {
        let args = &call.args;
        let [sources @ .., destination] = args.after(0) else { return };
        if sources.is_empty() || args.has("--server") && args.has("--sender") {
            return;
        }
        if args.has("--remove-source-files") {
            let local = sources.iter().filter(|source| !source.contains(':'));
            for source in local {
                self.move_away(source, destination);
            }
        }
        let deletes = args.has_any(&[
            "--delete",
            "--del",
            "--delete-before",
            "--delete-during",
            "--delete-delay",
            "--delete-after",
            "--delete-excluded",
        ]);
        let how = Removal { recursive: true, rule: Some("delete.rsync") };
        let remote = destination.split_once(':').filter(|(host, _)| !host.contains('/'));
        let judge = |eval: &mut Self, folder: &str| {
            for source in sources {
                // Without a slash at its end, the source itself is placed in the destination.
                let whole = source.ends_with('/') || matches!(basename(source), "." | "..");
                let name = basename(source.rsplit(':').next().unwrap_or(source));
                let placed = if whole { folder.to_owned() } else { join(folder, name) };
                if deletes && value::has_wildcard(name) {
                    eval.remove(
                        &[&join(parent(&eval.absolute(&placed)), &format!("?{STAR}"))],
                        how,
                    );
                } else if deletes {
                    eval.remove(&[&(placed.clone() + "/")], how);
                }
                if !whole && sources.len() == 1 && !folder.ends_with('/') {
                    eval.write(folder);
                }
                eval.write(&placed);
                if !args.has_any(&[
                    "--ignore-existing",
                    "-b",
                    "--backup",
                    "--exclude",
                    "--exclude-from",
                    "-f",
                ]) {
                    let is_file =
                        !whole && eval.kind_of(&eval.resolve(folder, true)) == Some(FileKind::File);
                    eval.replace_from(source, if is_file { folder } else { &placed });
                }
            }
        };
        match remote {
            Some((host, folder)) => {
                for source in sources {
                    let contents = self.contents(source);
                    self.send(&contents);
                }
                self.elsewhere(host, |eval| {
                    judge(eval, if folder.is_empty() { "." } else { folder })
                });
            }
            None => judge(self, destination),
        }
    }
}
