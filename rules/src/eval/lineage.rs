//! What the processes above a command say about it.

use std::time::SystemTime;

use super::Eval;
use crate::pack::builtin::{self, lists};
use crate::pack::link::Program;
use crate::pack::schema::{Logic, Role};
use crate::paths::basename;
use crate::value;
use crate::world::Process;

const MAX_ANCESTORS: usize = 64;

#[derive(Default)]
pub(crate) struct Lineage {
    /// When the outermost script of the unbroken chain above the command started.
    pub script_began: Option<SystemTime>,
    /// A build tool is in that chain.
    pub recipe: bool,
    package_manager: bool,
    /// Git runs the command as a step of one of its own.
    porcelain: bool,
    /// The rules that the hook manager which runs the command raises in its own work.
    managed: &'static str,
}

impl Lineage {
    /// Whether this program's questions were settled by whoever started it.
    pub fn excuses(&self, rule: &str, program: &str, started_directly: bool) -> bool {
        self.package_manager
            || started_directly && self.managed.split(' ').any(|own| own == rule)
            || self.porcelain && started_directly && lists::GIT_STEPS.contains(&program)
    }
}

impl Eval<'_> {
    pub fn lineage(&self) -> &Lineage {
        self.lineage.get_or_init(|| {
            let mut lineage = Lineage::default();
            let mut unbroken = true;
            for (index, process) in self.ancestors().enumerate() {
                let is_host = self.scene.hosts.contains(&process.pid);
                let words = words_of(&process);
                let program = program_of(&process, &words);
                let role = program.and_then(|program| program.role);
                lineage.porcelain |= index == 0 && is_porcelain(&process, &words);
                if index == 0 && role != Some(Role::Shell) {
                    lineage.managed = rules_of_hook_manager(&words).unwrap_or_default();
                }
                lineage.package_manager |= role == Some(Role::Packages);
                let has_script = words.iter().skip(1).any(|word| !word.starts_with('-'));
                let is_script = match role {
                    Some(Role::Build) => true,
                    Some(Role::Shell) => has_script,
                    // An agent is often a script too, and all of its session would be scratch.
                    Some(Role::Interpreter) => has_script && !is_host,
                    _ => false,
                };
                unbroken &= is_script || program.is_some_and(is_wrapper);
                if unbroken && is_script {
                    lineage.script_began = process.started;
                    lineage.recipe |= role == Some(Role::Build);
                }
                if self.scene.agent.map_or(is_host, |agent| agent == process.pid) {
                    break;
                }
            }
            lineage
        })
    }

    /// Whether `xargs`, `find` or their kin starts the command that is about to be executed.
    pub fn is_run_in_bulk(&self) -> bool {
        let is_bulk = |program: &Program| {
            let mut logics = program.entries.iter().filter_map(|entry| entry.logic);
            logics.any(|logic| matches!(logic, Logic::Xargs | Logic::Find | Logic::Fd))
        };
        self.setting.bulk
            || self.setting.shells == 0
                && self.ancestors().next().is_some_and(|caller| {
                    program_of(&caller, &words_of(&caller)).is_some_and(is_bulk)
                })
    }

    /// The process that will run the command, still with its old program, and those above it.
    pub fn ancestors(&self) -> impl Iterator<Item = Process> {
        let mut next = self.scene.pid.or(self.scene.parent);
        let step = move || {
            let process = self.world.process(next?)?;
            next = Some(process.parent);
            Some(process)
        };
        std::iter::from_fn(step).take(MAX_ANCESTORS)
    }
}

fn words_of(process: &Process) -> Vec<String> {
    process.argv.iter().take(16).map(|word| value::import(word).into_owned()).collect()
}

/// The program that a process runs. A script such as `npm` or `dnf` counts before its interpreter.
fn program_of(process: &Process, words: &[String]) -> Option<&'static Program> {
    let known = |name: &str| builtin::program(basename(name));
    // npm and its kin retitle themselves, as `npm run build`.
    let titled = words.first().and_then(|title| known(title.split(' ').next()?));
    let own = titled.or_else(|| known(&value::import_os(&process.exe)))?;
    let script = words.iter().skip(1).find(|word| !word.starts_with('-'));
    let runs_file = matches!(own.role, Some(Role::Interpreter | Role::Shell))
        && script.is_some_and(|script| !script.contains(' '));
    let tool = script.filter(|_| runs_file).and_then(|script| known(script));
    tool.filter(|tool| matches!(tool.role, Some(Role::Build | Role::Packages))).or(Some(own))
}

fn is_wrapper(program: &Program) -> bool {
    program.entries.iter().any(|entry| {
        entry.runs.is_some() && entry.when.is_none()
            || matches!(entry.logic, Some(Logic::Env | Logic::Sudo | Logic::Xargs | Logic::Find))
    })
}

/// The program may be a script, or a module as in `python -mpre_commit`.
fn rules_of_hook_manager(words: &[String]) -> Option<&'static str> {
    let names = words
        .iter()
        .take(3)
        .map(|word| basename(word).trim_start_matches("-m").trim_end_matches(".js"));
    let mut managers = lists::HOOK_MANAGERS.iter().filter_map(|line| line.split_once(' '));
    managers.find(|(manager, _)| names.clone().any(|name| name == *manager)).map(|(_, rules)| rules)
}

/// Whether the process is a git command that runs others of its own accord. An alias has a name
/// that is not listed, and a hook has a shell in between.
fn is_porcelain(process: &Process, words: &[String]) -> bool {
    let Some((name, rest)) = words.split_first() else { return false };
    if rest.first().is_some_and(|script| script.contains("/git-core/git-")) {
        return true;
    }
    let exe = value::import_os(&process.exe);
    let Some(git) = builtin::program("git").filter(|_| basename(&exe).starts_with("git")) else {
        return false;
    };
    let args = crate::pack::args::Args::read(git, rest);
    let subcommand = basename(name).strip_prefix("git-").or(args.operands.first().copied());
    subcommand.is_some_and(|subcommand| lists::GIT_PORCELAIN.contains(&subcommand))
        && !args.operands.iter().take(2).any(|word| ["foreach", "run"].contains(word))
}
