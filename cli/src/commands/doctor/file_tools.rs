//! Whether `exec` would see the files that a program writes by itself.

use std::ffi::OsString;
use std::path::Path;

use crate::backstop;
use crate::base::enforcement::{Level, Status};
use crate::integrations::opencode;
use crate::session::environment::Environment;

const NAME: &str = "file tools";

/// `sensors` must hold the backstop's status, as sessions would have it.
pub fn status(path: &Path, args: &[OsString], sensors: &[Status]) -> Status {
    let level = sensors.iter().find(|it| it.name == "backstop").map_or(Level::Off, |it| it.level);
    if opencode::is_started_by(path, args) {
        let mut env = Environment::own();
        let is_on = level == Level::Full;
        return match opencode::cover(args, &mut env, Path::new("plugin"), is_on, false) {
            Some(gap) => Status::off(NAME, gap.reason, gap.remedy),
            None => Status::full(
                NAME,
                "the library cannot see OpenCode's: the backstop sees the files that it changes",
            ),
        };
    }
    match backstop::need::reason(path, args) {
        None => Status::full(NAME, "the library sees the files that it changes through libc"),
        Some(why) if level != Level::Off => Status::full(
            NAME,
            format!(
                "{why}: the backstop sees the files that it changes, LD_PRELOAD alone does not"
            ),
        ),
        Some(why) => Status::off(
            NAME,
            format!("{why}, so the files that it changes are neither guarded nor saved"),
            "use the backstop; `hermes-shim hook install` guards an agent's protected paths",
        ),
    }
}
