//! The containers that a session starts, which it may also remove.

use crate::eval::{Call, Eval};
use crate::pack::args::Args;
use crate::pack::builtin;
use crate::paths::basename;
use crate::value;
use crate::world::Exec;

/// With these, a command goes to another engine than the usual one.
const ENGINE_OPTIONS: [&str; 7] =
    ["-H", "--context", "--config", "--url", "--root", "--namespace", "--remote"];

/// A container that a command asks an engine to create.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerStart {
    /// The client, such as `docker`.
    pub engine: String,
    pub name: Option<String>,
    pub image: String,
}

impl ContainerStart {
    pub fn of(exec: &Exec<'_>) -> Option<Self> {
        let engine = exec.path.file_name()?.to_str()?;
        let program = builtin::program(engine)?;
        let mut words: Vec<String> =
            program.matchers.iter().any(|matcher| matcher.rule == "container.force-remove").then(
                || exec.argv.iter().skip(1).map(|word| value::import(word).into()).collect(),
            )?;
        if words.first()? == "container" {
            words.remove(0);
        }
        let args = Args::read(program, &words);
        let ["run" | "create", image, ..] = args.operands[..] else { return None };
        let name = args.value("--name").map(value::show);
        Some(Self { engine: engine.to_owned(), name, image: value::show(image) })
    }
}

impl Eval<'_> {
    /// Whether a command stops or removes only the session's containers, or its exec will tell.
    pub fn removes_own_containers(&self, call: &Call<'_>) -> bool {
        let ["rm" | "stop" | "kill", ref names @ ..] = call.args.operands[..] else { return false };
        if names.is_empty() || call.args.has_any(&ENGINE_OPTIONS) || call.args.has("-a") {
            return false;
        }
        let is_own =
            |name: &&str| self.world.is_own_container(basename(call.name), &value::show(name));
        match self.setting.sensed {
            true => {
                self.started_container
                    || names.iter().all(|name| value::is_exact(name) && is_own(name))
            }
            false => {
                self.is_exec
                    && self.setting.shells == 0
                    && self.setting.guarded
                    && names.iter().all(is_own)
            }
        }
    }
}
