//! Redirections, and the contents of the files that the text writes and reads.

use std::rc::Rc;

use super::{Eval, Origin};
use crate::programs::ProcessQuery;
use crate::shell::ast::{Redirect, RedirectKind};
use crate::value::{self, OUTPUT, SOCKET};

/// Where the outputs of process substitutions are kept among the files.
pub(super) const PIPES: &str = "/dev/fd/";

/// Where a command's input comes from and its output goes.
#[derive(Default)]
struct Wiring {
    stdin: Option<String>,
    /// The file that takes stdout, and whether it is appended to.
    stdout: Option<(String, bool)>,
}

impl Eval<'_> {
    /// Judges the redirections, and runs `work` with the input that they give it.
    pub(super) fn redirected(
        &mut self,
        redirects: &[Redirect],
        argv: &[String],
        stdin: &str,
        work: &mut dyn FnMut(&mut Self, &str) -> String,
    ) -> String {
        if redirects.is_empty() {
            return work(self, stdin);
        }
        let mut wiring = Wiring::default();
        for redirect in redirects {
            self.wire(redirect, argv, &mut wiring);
        }
        let stdin = wiring.stdin.as_deref().unwrap_or(stdin);
        let Some((file, append)) = wiring.stdout else { return work(self, stdin) };
        let output = self.within(|setting| setting.captured = true, |eval| work(eval, stdin));
        self.save(&file, &output, append);
        String::new()
    }

    fn wire(&mut self, redirect: &Redirect, argv: &[String], wiring: &mut Wiring) {
        use RedirectKind::*;
        let target = match &redirect.kind {
            HereDocument(_) | HereString(_) => self.expand_text(redirect.kind.word()),
            kind => self.expand_words(std::slice::from_ref(kind.word())).join(" "),
        };
        let is_descriptor = target == "-" || target.bytes().all(|byte| byte.is_ascii_digit());
        let descriptor = |default| redirect.descriptor.unwrap_or(default);
        let socket = |descriptor: &dyn std::fmt::Display| format!(" socket {descriptor}");
        match &redirect.kind {
            HereDocument(_) => wiring.stdin = Some(target),
            HereString(_) => wiring.stdin = Some(target + "\n"),
            DuplicateInput(_) | DuplicateOutput(_) if is_descriptor => {
                let is_input = matches!(redirect.kind, DuplicateInput(_));
                let from_socket = self.variable(&socket(&target)).or_else(|| {
                    wiring.stdout.clone().map(|(file, _)| file).filter(|file| is_socket(file))
                });
                match (from_socket, descriptor(u32::from(!is_input))) {
                    (Some(_), 0) => wiring.stdin = Some(SOCKET.into()),
                    (Some(socket), 1) => wiring.stdout = Some((socket, false)),
                    _ => {}
                }
            }
            _ if is_socket(&target) && descriptor(0) > 2 => {
                self.contact_socket(&target);
                self.export(&socket(&descriptor(0)), target);
            }
            Read(_) | DuplicateInput(_) => {
                if descriptor(0) == 0 {
                    wiring.stdin = Some(self.marked_contents(&target, &String::from(OUTPUT)));
                }
            }
            kind => {
                let append = matches!(kind, Append(_) | AppendBoth(_));
                if target != "/dev/null" {
                    let operator = if append { ">>" } else { ">" };
                    let shown =
                        argv.iter().take(64).cloned().chain([operator.to_owned(), target.clone()]);
                    self.argv = shown.collect::<Rc<[String]>>();
                    self.for_each_reading(vec![target.clone()], &mut |eval, target| {
                        eval.write(&target[0]);
                        // Code that opens a file may as well add to it, or write an edit back.
                        let may_edit =
                            matches!(kind, ReadWrite(_)) || eval.setting.in_code && argv == [":"];
                        if !append && !may_edit {
                            // No exec will show it.
                            eval.within(
                                |setting| setting.sensed = false,
                                |eval| eval.replace(&target[0], None),
                            );
                        }
                        String::new()
                    });
                }
                if matches!(kind, ReadWrite(_)) && descriptor(0) == 0 {
                    wiring.stdin = Some(self.contents(&target));
                } else if descriptor(1) == 1 {
                    wiring.stdout = Some((target, append));
                }
            }
        }
    }

    /// Notes what a file now holds.
    pub fn save(&mut self, file: &str, contents: &str, append: bool) {
        if is_socket(file) {
            self.contact_socket(file);
            return self.send(contents);
        }
        if let Some(reader) = self.readers.remove(file) {
            self.subshell(|eval| eval.script(&reader, contents));
            return;
        }
        if file.starts_with("/dev/") && !file.starts_with("/dev/shm/")
            || !self.budget.spend(contents.len())
        {
            return;
        }
        let known = self.files.entry(self.absolute(file)).or_default();
        if !append {
            known.clear();
        }
        known.push_str(contents);
    }

    /// What a file holds, as far as the text shows.
    pub fn contents(&mut self, file: &str) -> String {
        if is_socket(file) {
            self.contact_socket(file);
            return SOCKET.into();
        }
        let path = self.absolute(file);
        if let Some(known) = self.files.get(&path) {
            return if self.budget.spend(known.len()) { known.clone() } else { String::new() };
        }
        match path.as_str() {
            "/dev/null" => String::new(),
            _ if self.holds_credentials(&path) => {
                self.verbatim(&path) + &self.hole(Origin::Secret(path))
            }
            _ if path.ends_with("hermes/gateway.pid") => {
                self.hole(Origin::Pids(ProcessQuery::named("hermes-gateway").into()))
            }
            _ if path.ends_with(".pid") && !value::has_marks(&path) => {
                let text = self.world.read(&value::to_path(&path), 32);
                text.map_or(OUTPUT.into(), |text| value::import(&text).into_owned())
            }
            _ => String::from(OUTPUT) + &self.verbatim(&path),
        }
    }

    /// As [`Self::contents`], for an argument in which `-` means the input.
    pub fn contents_or_input(&mut self, file: &str, stdin: &str) -> String {
        if is_input(file) { stdin.to_owned() } else { self.contents(file) }
    }
}

pub(super) fn is_input(file: &str) -> bool {
    matches!(file, "-" | "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0")
}

fn is_socket(file: &str) -> bool {
    file.starts_with("/dev/tcp/") || file.starts_with("/dev/udp/")
}
