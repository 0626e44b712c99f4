//! Harmless programs whose output other commands act on.

use crate::eval::{Call, Eval};
use crate::paths::{Filter, basename, join};
use crate::value::{self, FRESH, OUTPUT};

impl Eval<'_> {
    pub(super) fn cat(&mut self, call: &Call<'_>) -> String {
        let files = if call.args.operands.is_empty() { &["-"] } else { call.args.after(0) };
        let wanted = if self.setting.captured { files } else { &[] };
        wanted.iter().map(|file| self.marked_contents(file, call.stdin)).collect()
    }

    pub(super) fn tee(&mut self, call: &Call<'_>) -> String {
        for file in call.args.after(0) {
            self.write(file);
            if !call.args.has("-a") {
                self.replace(file, None);
            }
            self.save(file, call.stdin, call.args.has("-a"));
        }
        call.stdin.to_owned()
    }

    pub(super) fn ls(&mut self, call: &Call<'_>) -> Option<String> {
        if !self.setting.captured {
            return None;
        }
        let operands = if call.args.operands.is_empty() { &["."] } else { call.args.after(0) };
        let list = |operand: &&str| match value::has_wildcard(operand) || call.args.has("-d") {
            true => format!("{operand}\n"),
            false => {
                self.select(&[operand], true, Filter { max_depth: Some(1), ..Filter::default() })
                    + "\n"
            }
        };
        Some(operands.iter().map(list).collect())
    }

    pub(super) fn mktemp(&mut self, call: &Call<'_>) -> String {
        let args = &call.args;
        let template = args.operands.first();
        let in_temp_folder = template.is_none() || args.has_any(&["-t", "-p", "--tmpdir"]);
        let folder = args
            .value("-p")
            .or(args.value("--tmpdir"))
            .map(str::to_owned)
            .or_else(|| self.variable("TMPDIR"));
        // Each call must give another name.
        let name = format!(
            "{}{FRESH}{}",
            template.map_or("tmp.", |name| name.trim_end_matches('X')),
            self.fresh_names
        );
        self.fresh_names += 1;
        match in_temp_folder {
            true => {
                join(folder.as_deref().filter(|folder| !folder.is_empty()).unwrap_or("/tmp"), &name)
                    + "\n"
            }
            false => name + "\n",
        }
    }

    /// `sed` and `awk`, where they turn each line into a command: `s/^/rm /`, `{print "rm " $1}`.
    pub(super) fn rewrite(&mut self, call: &Call<'_>) -> Option<String> {
        let script = call.args.value("-e").or(call.args.operands.first().copied());
        let script = script.filter(|_| self.setting.captured)?;
        let tested = script.strip_prefix('/').or_else(|| {
            script
                .split_once('~')
                .filter(|(field, _)| !field.ends_with('!'))?
                .1
                .trim_start()
                .strip_prefix('/')
        });
        if let Some((pattern, _)) = tested.and_then(|rest| rest.split_once('/')) {
            return self.pick_processes(pattern, false, call.stdin);
        }
        let start = if call.name.ends_with("sed") {
            let rest = script.strip_prefix('s')?;
            let mut fields = rest.split(rest.chars().next()?).skip(1);
            fields.next().filter(|old| matches!(*old, "^" | ".*" | "^.*$" | r"\(.*\)"))?;
            fields.next()?.split(['&', '\\', '"', '\'']).next()?
        } else {
            let printed = script.split_once("print")?.1.trim_start_matches(['f', ' ', '(']);
            printed.strip_prefix('"')?.split(['"', '%', '\\', '\'']).next()?
        };
        start
            .contains(char::is_alphabetic)
            .then(|| format!("{start} {}\n", self.derived(call.stdin)))
    }

    /// `dirname`, `basename`, `realpath` and `readlink -f`.
    pub(super) fn path_name(&mut self, call: &Call<'_>) -> Option<String> {
        let &[path] = call.args.after(0) else { return None };
        let is_known = !basename(path).contains(|c| value::is_hole(c) && c != FRESH);
        let name = match call.name {
            "dirname" if is_known => match path.trim_end_matches('/').rsplit_once('/') {
                Some(("", _)) => "/".to_owned(),
                Some((folder, _)) => folder.to_owned(),
                None if path.starts_with('/') => "/".to_owned(),
                None => ".".to_owned(),
            },
            "basename" if is_known => basename(path).to_owned(),
            "realpath" => self.resolve(path, true),
            "readlink" if call.args.has_any(&["-f", "-e", "-m"]) => self.resolve(path, true),
            _ => OUTPUT.into(),
        };
        Some(name + "\n")
    }
}
