//! Which processes host the agent, and which are its tool commands.
//!
//! The program that a session starts is often only a launcher of the real agent. Ancestry cannot
//! tell a launcher's child from an agent's tool command, but their habits can: a launcher hands
//! its output and its process group on, while an agent captures a command's output or gives the
//! command to `sh -c`.

/// Programs whose job is to start another, however they do it.
const LAUNCHERS: &[&str] = &[
    "bunx",
    "bwrap",
    "conda",
    "direnv",
    "doas",
    "dumb-init",
    "env",
    "firejail",
    "flock",
    "ionice",
    "mise",
    "nice",
    "nix-shell",
    "nohup",
    "npm",
    "npx",
    "pipx",
    "pnpm",
    "pnpx",
    "poetry",
    "runuser",
    "script",
    "setsid",
    "stdbuf",
    "strace",
    "su",
    "sudo",
    "time",
    "timeout",
    "tini",
    "unshare",
    "uv",
    "uvx",
    "yarn",
];
/// Agents that are shipped through npm begin as a script that starts the real one.
const SCRIPT_RUNTIMES: &[&str] = &["bun", "deno", "node", "nodejs"];

/// One process on the way from the session's first down to some descendant.
#[derive(Clone, Debug, Default)]
pub struct ChainProcess {
    /// The name of its executable.
    pub program: String,
    /// The name that it gives itself, which for a script is the script's.
    pub title: String,
    /// Identifies the file that its standard output goes to.
    pub output: Option<(u64, u64)>,
    pub group: i32,
    /// It began as `sh -c`, whatever it has become since.
    pub began_as_shell_command: bool,
}

pub fn is_shell(name: &str) -> bool {
    hermes_shim_gate::Table::new(crate::GATE).is_shell(name.as_bytes())
}

/// Whether a program of this name only starts another.
pub fn is_launcher(name: &str) -> bool {
    LAUNCHERS.contains(&name) || is_shell(name)
}

impl ChainProcess {
    fn is_launcher(&self) -> bool {
        // npm's title is `npm exec …`.
        is_launcher(&self.program) || self.title.split(' ').next().is_some_and(is_launcher)
    }

    fn hands_on_to(&self, child: &Self) -> bool {
        self.output == child.output && self.group == child.group
    }
}

/// How many of the first processes of `line` are hosts. `line` begins with the session's program,
/// and each process is the parent of the next.
pub fn count_hosts(line: &[ChainProcess]) -> usize {
    let links = || line.iter().zip(line.iter().skip(1));
    let plain = links()
        .take_while(|(parent, child)| {
            parent.is_launcher() || (parent.hands_on_to(child) && !child.began_as_shell_command)
        })
        .count();
    // A launcher may use `sh -c` too. Then the agent shows itself further down, by capturing.
    let uncaptured = links()
        .take_while(|(parent, child)| parent.is_launcher() || parent.hands_on_to(child))
        .count();
    let captures =
        links().nth(uncaptured).is_some_and(|(parent, child)| parent.output != child.output);
    line.len().min(1 + if captures { uncaptured } else { plain })
}

/// Whether the last process of `line` is the real agent's own tool command, which proves all
/// before it to be hosts.
pub fn ends_in_tool_command(line: &[ChainProcess]) -> bool {
    matches!(line, [.., agent, _] if !agent.is_launcher()) && count_hosts(line) == line.len() - 1
}

/// Whether the last process of `line` is started by the agent itself, or through helpers of the
/// agent's such as its sandbox, and not by one of its tool commands.
pub fn is_started_by_agent(line: &[ChainProcess]) -> bool {
    let Some((_, starters)) = line.split_last() else { return false };
    let (hosts, between) = starters.split_at(count_hosts(line).min(starters.len()));
    between.iter().all(|step| {
        let is_helper =
            step.is_launcher() || hosts.last().is_some_and(|agent| agent.program == step.program);
        is_helper && !is_shell(&step.program) && !step.began_as_shell_command
    })
}

/// Where in `line` the program begins that its last process is a part of. What that process sends
/// to those from there on, the program sends to itself.
///
/// A fork that has started nothing, such as a script's `(sleep 60; kill $$) &`, is still its parent's
/// program. So is a `kill` that a script runs, unless that script is the session's program.
pub fn start_of_own(line: &[ChainProcess], is_fork: impl Fn(usize) -> bool) -> usize {
    let origin = |from: usize| (1..=from).rev().find(|&at| !is_fork(at)).unwrap_or(0);
    match line {
        [.., shell, last] if last.title == "kill" && is_shell(&shell.program) => {
            origin(line.len() - 2).max(1)
        }
        _ => origin(line.len().saturating_sub(1)),
    }
}

/// Whether the last process of `line` may be the agent, and so needs the agent's secrets. In doubt
/// it does not, unlike in [`count_hosts`], where doubt protects a process.
pub fn needs_secrets(line: &[ChainProcess]) -> bool {
    let relaunches = |parent: &ChainProcess, child: &ChainProcess| {
        if parent.is_launcher() {
            return !(is_shell(&parent.program) && child.began_as_shell_command);
        }
        SCRIPT_RUNTIMES.contains(&parent.program.as_str()) || parent.program == child.program
    };
    count_hosts(line) == line.len()
        && line.iter().zip(line.iter().skip(1)).all(|(parent, child)| relaunches(parent, child))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `>` marks a process whose output is captured, `$` one that began as `sh -c`.
    fn line(text: &str) -> Vec<ChainProcess> {
        let mut output = 0;
        let step = |word: &str| {
            output += u64::from(word.contains('>'));
            ChainProcess {
                program: word.trim_start_matches(['>', '$']).into(),
                output: Some((0, output)),
                began_as_shell_command: word.contains('$'),
                ..ChainProcess::default()
            }
        };
        text.split(' ').map(step).collect()
    }

    #[test]
    fn hosts_end_at_the_real_agent() {
        for (text, hosts) in [
            ("python3 >$bash sleep", 1),
            ("python3 $python3 sleep", 1),
            ("python3 >server", 1),
            ("node codex >$bash", 2),
            ("npx $dash node codex >$bash make", 4),
            ("node $dash python3 >$bash", 3),
            ("bash >python3 >$bash", 2),
        ] {
            assert_eq!(count_hosts(&line(text)), hosts, "{text}");
        }
    }

    #[test]
    fn only_an_agent_starts_tool_commands() {
        assert!(ends_in_tool_command(&line("node codex >$bash")));
        assert!(!ends_in_tool_command(&line("npx $dash")));
        assert!(!ends_in_tool_command(&line("python3 >$make $dash")));
    }

    #[test]
    fn an_agents_sandbox_stands_between_it_and_its_wrapper() {
        assert!(is_started_by_agent(&line("python3 >$bash")));
        assert!(is_started_by_agent(&line("node codex >codex bwrap codex $bash")));
        assert!(!is_started_by_agent(&line("python3 >$bash $dash")));
        assert!(!is_started_by_agent(&line("python3 >$python3 $dash")));
    }

    #[test]
    fn a_scripts_watchdog_is_part_of_the_script() {
        let own = |text: &str, forks: &[usize]| {
            let mut line = line(text);
            for step in &mut line {
                step.title.clone_from(&step.program);
            }
            start_of_own(&line, |at| forks.contains(&at))
        };
        assert_eq!(own("bash bash bash bash", &[2, 3]), 1);
        assert_eq!(own("bash bash bash kill", &[2]), 1);
        assert_eq!(own("bash bash", &[]), 1);
        assert_eq!(own("bash kill", &[]), 1);
        assert_eq!(own("bash python3 kill", &[]), 2);
    }

    #[test]
    fn secrets_reach_the_agent_and_no_further() {
        for text in ["python3", "npx $dash node codex", "bash python3", "python3 python3"] {
            assert!(needs_secrets(&line(text)), "{text}");
        }
        for text in ["python3 env", "python3 $bash", "bash $dash", "node codex >$bash env"] {
            assert!(!needs_secrets(&line(text)), "{text}");
        }
    }
}
