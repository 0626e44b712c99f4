//! Which program a process or a command line is.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hermes_shim_rules::files::is_agent_runtime;
use hermes_shim_rules::hosts::{is_launcher, is_shell};
use hermes_shim_rules::masking::agent_named;

use crate::base::procfs::Process;

const LONGEST_LAUNCH_SCRIPT: u64 = 16 << 10;

/// The program's path, its title, and the script or module that it runs.
pub fn names(program: &Path, argv: &[Vec<u8>]) -> Vec<String> {
    let words = || argv.iter().map(|word| String::from_utf8_lossy(word));
    let mut names = vec![program.to_string_lossy().into_owned()];
    // npm and its kin retitle themselves, as `npm install`.
    names.extend(words().next().and_then(|title| title.split(' ').next().map(String::from)));
    if is_agent_runtime(&file_name(program)) {
        let mut operands =
            words().skip(1).take_while(|word| !["-c", "-e", "-p"].contains(&&**word));
        if let Some(script) = operands.find(|word| !word.starts_with('-')) {
            // What npm installs is started through a link.
            let real = Some(Path::new(&*script)).filter(|path| path.is_absolute());
            let real = real.and_then(|path| path.canonicalize().ok());
            names.extend(real.map(|path| path.to_string_lossy().into_owned()));
            names.push(script.into_owned());
        }
    }
    names
}

pub fn names_of(process: &Process) -> Vec<String> {
    let mut names = names(&process.link("exe").unwrap_or_default(), &process.arguments());
    names.push(process.name.clone());
    names
}

pub fn agent_among(names: &[String]) -> Option<&'static str> {
    names.iter().find_map(|name| agent_named(name))
}

/// The agents that a command may start: itself, or one that a launcher or a shell script names.
/// One too many does no harm, as each process is told by its own names.
pub fn agents_started_by(argv: &[Vec<u8>]) -> Vec<&'static str> {
    let Some(first) = argv.first() else { return Vec::new() };
    let first = OsStr::from_bytes(first);
    let program = crate::base::paths::find_program(first).unwrap_or_else(|_| first.into());
    let real = program.canonicalize().unwrap_or_else(|_| program.clone());
    if let Some(agent) = agent_among(&names(&real, argv)) {
        return vec![agent];
    }
    let mut text = shell_script(&real);
    if is_launcher(&file_name(&program)) {
        for word in &argv[1..] {
            text += &format!("\n{}", String::from_utf8_lossy(word));
        }
    }
    if let Some(script) = argv.get(1).filter(|_| is_shell(&file_name(&program))) {
        text += &format!("\n{}", head_of(Path::new(OsStr::from_bytes(script))));
    }
    let words = text.split(|it: char| it.is_whitespace() || ";&|()\"'".contains(it));
    // A package may come with its version, after a scope that has an @ too.
    let without_version = |word: &str| {
        let name = word.rsplit('/').next().unwrap_or(word);
        agent_named(word).or_else(|| agent_named(name.split('@').next().unwrap_or(name)))
    };
    let mut agents: Vec<_> = words.filter_map(without_version).collect();
    agents.sort_unstable();
    agents.dedup();
    agents
}

fn shell_script(path: &Path) -> String {
    let text = head_of(path);
    let first_line = text.strip_prefix("#!").and_then(|rest| rest.lines().next());
    let is_script = first_line.is_some_and(|line| line.split([' ', '/']).any(is_shell));
    if is_script { text } else { String::new() }
}

/// Empty for what is no readable file.
fn head_of(path: &Path) -> String {
    let mut head = Vec::new();
    if path.is_file()
        && let Ok(file) = std::fs::File::open(path)
        && file.take(LONGEST_LAUNCH_SCRIPT).read_to_end(&mut head).is_ok()
    {
        return String::from_utf8_lossy(&head).into_owned();
    }
    String::new()
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
