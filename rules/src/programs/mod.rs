//! Programs whose meaning no table can give. A pack names the code for one with `logic` or `probe`.

mod api;
mod bystanders;
mod code;
mod container;
mod files;
mod find;
mod git;
mod git_history;
mod git_patches;
mod git_push;
mod git_refspecs;
mod git_settings;
mod kill;
mod modes;
mod network;
mod own_containers;
mod own_processes;
mod packages;
mod process_listings;
mod process_query;
mod scripted;
mod sed;
mod shells;
mod text;
mod transfer;
mod wrappers;
mod xargs;

pub(crate) use container::Container;
pub use own_containers::ContainerStart;
pub(crate) use process_query::ProcessQuery;

use crate::eval::{Call, Damage, Eval};
use crate::pack::schema::{Logic, Probe};

impl Eval<'_> {
    /// Returns the program's output, if the logic knows it.
    pub fn apply_logic(&mut self, logic: Logic, call: &Call<'_>, skipped: usize) -> Option<String> {
        match logic {
            Logic::Shell => return Some(self.shell(call)),
            Logic::Interpreter => return Some(self.interpreter(call)),
            Logic::Env => return Some(self.env(call)),
            Logic::Sudo => return Some(self.sudo(call)),
            Logic::Xargs => return Some(self.xargs(call)),
            Logic::Parallel => return Some(self.parallel(call)),
            Logic::Find => return Some(self.find(call)),
            Logic::Fd => return Some(self.fd(call)),
            Logic::Cat => return Some(self.cat(call)),
            Logic::Tee => return Some(self.tee(call)),
            Logic::Ls => return self.ls(call),
            Logic::Mktemp => return Some(self.mktemp(call)),
            Logic::PathName => return self.path_name(call),
            Logic::Pgrep => return Some(self.pgrep(call)),
            Logic::Ps => return Some(self.ps(call)),
            Logic::Grep => return self.grep(call),
            Logic::Rewrite => return self.rewrite(call),
            Logic::Port => return self.port(call),
            Logic::Git => return self.git_command(call),
            Logic::Sed => self.sed(call),
            Logic::Editor => self.editor(call),
            Logic::Make => self.make(call),
            Logic::Remove => self.rm(call),
            Logic::Truncate => self.truncate(call),
            Logic::Shred => self.shred(call),
            Logic::Move | Logic::Copy | Logic::Link => self.transfer(logic, call),
            Logic::Mkdir => {
                for path in &call.args.operands {
                    self.make_folder(path, call.args.has("-p"));
                }
            }
            // What is mounted, and where, may stand in a file.
            Logic::Mount => self.fill("/"),
            Logic::Rsync => self.rsync(call),
            Logic::Chmod => self.chmod(call),
            Logic::Chown => self.chown(call),
            Logic::Kill => self.kill(&call.words[skipped.min(call.words.len())..]),
            Logic::Pkill => self.pkill(call),
            Logic::Killall => self.killall(call),
        }
        None
    }

    /// What a matched command would damage, if anything. `taken` operands were its subcommand.
    pub fn probe(&mut self, probe: Probe, call: &Call<'_>, taken: usize) -> Option<Damage> {
        match probe {
            Probe::Detached => {
                // `&` leaves no trace in the exec, so this cannot wait for it.
                self.setting.sensed &= !self.setting.detached;
                self.setting.detached.then(Damage::default)
            }
            // A sensor will see the program that does the work, and its rule is the one to ask.
            Probe::Unwatched => (!self.setting.guarded).then(Damage::default),
            Probe::Essential => packages::essential(call.args.after(taken)),
            Probe::RemoteLogin => api::remote_login(call, self.setting.sensed),
            Probe::SentFiles => self.secrets_in_sent_files(call),
            Probe::NpmPackage => self.secrets_in_npm_package(call, taken),
            Probe::GitAdd => self.staged_secrets(call, taken),
            Probe::GitCommit => self.committed_secrets(call, taken),
            Probe::Crate => self.secrets_in_crate(call),
            Probe::TmuxServer => self.tmux_server(call),
            _ => self.probe_git(probe, call, taken),
        }
    }
}
