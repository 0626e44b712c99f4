//! `hermes-shim exec`

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use anyhow::bail;
use hermes_shim_preload::ticket::Ticket;
use hermes_shim_rules::Profile;

use crate::approvers::editor::Editor;
use crate::backstop::privileged::Need;
use crate::backstop::{self, Wish};
use crate::base::exit::OWN_FAILURE;
use crate::base::paths::{Paths, find_program};
use crate::base::procfs::split_entry;
use crate::base::sys;
use crate::base::text::{announce, escape};
use crate::config::{Backstop, Config, Mask, Mode};
use crate::integrations::{opencode, read_tools};
use crate::isolation::{self, EnvPolicy, Isolation, Reach};
use crate::launch::holder;
use crate::launch::keeper::{Agent, front};
use crate::protocol::approval::RunKind;
use crate::protocol::question::Program;
use crate::scan;
use crate::session::environment::Environment;
use crate::session::runtime_files::OPENCODE_PLUGIN_NAME;
use crate::session::{self, Overrides, Plan, Settings, programs};
use hermes_shim_preload::backstop::Privilege;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    overrides: Overrides,
    /// Watch through the kernel too, which sees what the library cannot. It is on by default
    #[arg(long, value_name = "WHEN")]
    backstop: Option<Backstop>,
    #[command(flatten)]
    isolation: isolation::Args,
    /// The agent, or any command, with its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(mut args: Args) -> u8 {
    let path = match find_program(&args.command[0]) {
        Ok(path) => path,
        Err(error) => return holder::report(args.command[0].as_ref(), &error),
    };
    let mut rest = args.command.split_off(1);
    backstop::codex::keep_from_daemon(&path, &mut rest);
    args.command.extend(rest);
    let program = program(path, &args.command);
    let outcome = match session::enclosing_ticket() {
        Some(ticket) => join(&args, &ticket, program),
        None => start(&args, Program { is_agent: true, ..program }),
    };
    outcome.unwrap_or_else(|error| {
        announce(format_args!("{error:#}"));
        OWN_FAILURE
    })
}

fn program(path: std::path::PathBuf, argv: &[OsString]) -> Program {
    holder::program(path, argv.iter().cloned().map(OsString::into_vec).collect())
}

fn start(args: &Args, mut program: Program) -> anyhow::Result<u8> {
    let mut plan = Plan::new(RunKind::Exec, &program.argv, &args.overrides)?;
    let editor = Editor::intercept(&args.command)?;
    let wants_masks = args.overrides.mask.unwrap_or(plan.config.mask) != Mask::Off;
    if editor.is_some() && wants_masks && plan.settings.mask == Mask::Off {
        // Whatever its name, what an editor talks to is an agent.
        plan.settings.mask = Mask::On;
    }
    let isolation = Isolation::new(&args.isolation, &plan.config, &plan.settings.paths)?;
    plan.announce();
    let cwd = std::env::current_dir().unwrap_or_default();
    let workspace = plan.settings.workspace.clone();
    scan::at_start(&plan.config, &[workspace.as_deref().unwrap_or(&cwd), &cwd])?;

    let mut env = agent_environment(&isolation.env);
    let for_tools = env.pairs().into_iter().filter(|(name, _)| !isolation.env.passes_to_tool(name));
    plan.settings.tool_secrets =
        for_tools.filter_map(|(name, _)| name.into_string().ok()).collect();
    if !plan.settings.tool_secrets.is_empty() {
        // Any program can be a tool command.
        plan.settings.extra_programs = None;
    }
    let need = || backstop::need::reason(&program.path, &args.command[1..]);
    let mut backstop = Wish::new(args.backstop.unwrap_or(plan.config.backstop), need);
    if isolation.is_sandboxed() && !backstop::is_free() && is_bubblewrap_setuid() {
        backstop.give_up("a setuid bubblewrap cannot work under the backstop")?;
        backstop = Wish::Off;
    }

    announce_unguarded_agent(&program);
    let has_backstop = backstop != Wish::Off;
    let masks = plan.settings.mask != Mask::Off;
    let runtime_files = plan.settings.runtime_files.dir();
    cover_file_tools(&program, args, &mut env, runtime_files, has_backstop, masks);

    if let (Wish::Needed(reason), false) = (&backstop, plan.settings.tool_secrets.is_empty()) {
        announce(format_args!(
            "{reason}, so the shell of each tool command still gets its secrets."
        ));
    }

    let readable = [plan.settings.runtime_files.dir().to_owned(), plan.settings.sensor_dir()];
    plan.settings.is_sandboxed = isolation.is_sandboxed();
    let dir = plan.settings.dir.clone();
    let settings = plan.settings.clone();
    let session = plan.open()?;
    let mut command = args.command.clone();
    if masks && let Err(error) = cover_read_tools(&settings, &program, &mut command, &mut env) {
        announce(format_args!("what the agent's own tools read is not masked: {error:#}"));
    }
    program.argv = command.iter().cloned().map(OsString::into_vec).collect();
    let reach = Reach { workspace: workspace.as_deref(), cwd: &cwd, readable: &readable, env: &[] };
    let wrapped =
        isolation.wrap(&command, &reach).inspect_err(|_| drop(std::fs::remove_dir_all(dir)))?;
    let is_sandboxed = isolation.is_sandboxed();
    if is_sandboxed {
        program = self::program(find_program(&wrapped.argv[0])?, &wrapped.argv);
    }
    let exit = front::run(session, Agent { program, env, backstop, is_sandboxed }, editor)?;
    drop(wrapped);
    super::undo::sum_up(&settings);
    Ok(front::imitate(exit))
}

/// Neither sensor follows `sudo`, `su` or `sg` into the command that it runs.
fn announce_unguarded_agent(program: &Program) {
    let mut words = program.argv.iter().flat_map(|word| word.split(u8::is_ascii_whitespace));
    let is_agent = |word: &[u8]| !programs::agents_started_by(&[word.to_vec()]).is_empty();
    if Need::of(&program.real_path, &program.argv) == Some(Need::Own(Privilege::Identity))
        && words.any(is_agent)
    {
        let name = program.path.file_name().unwrap_or_default().to_string_lossy();
        let name = escape(&name);
        announce(format_args!(
            "{name} changes the user or the group, so the agent that it starts is NOT guarded. \
             Have {name} run `hermes-shim exec -- AGENT` instead."
        ));
    }
}

fn is_bubblewrap_setuid() -> bool {
    find_program("bwrap".as_ref()).is_ok_and(|path| Need::of(&path, &[]).is_some())
}

/// Inside a session the command stays in it, so it can be made stricter and never looser.
fn join(args: &Args, ticket: &[u8], program: Program) -> anyhow::Result<u8> {
    let Some(mut ticket) = Ticket::parse(ticket) else {
        bail!("the enclosing session's ticket is damaged")
    };
    let Overrides { yolo, mode, profile, timeout, wait, no_undo, mask } = args.overrides;
    if mask.is_some() {
        announce("already inside a session, which decides what is masked");
    }
    if no_undo || profile.is_some_and(|profile| profile != Profile::Strict) {
        announce("already inside a session, whose profile and saving stay in force");
    }
    if yolo || wait || timeout.is_some() || mode.is_some_and(|mode| mode != Mode::Manual) {
        announce("already inside a session, whose mode, timeout and approvers stay in force");
    }
    if args.backstop == Some(Backstop::On) && !sys::process::is_under_backstop() {
        bail!("the enclosing session has no backstop; start that one with `--backstop on`");
    }
    ticket.strict |= profile == Some(Profile::Strict);
    let paths = Paths::from_env();
    let isolation = Isolation::new(&args.isolation, &Config::load(&paths)?, &paths)?;
    if isolation.is_sandboxed()
        || (args.isolation.env_filter.is_some() && isolation.env.filters_tools())
    {
        bail!(
            "`--sandbox` and `--env-filter tools` need a session of their own; give them to the outer `exec`"
        );
    }
    let mut env = agent_environment(&isolation.env);
    let runtime_files =
        Path::new(OsStr::from_bytes(ticket.holder)).parent().unwrap_or(Path::new("/"));
    cover_file_tools(&program, args, &mut env, runtime_files, ticket.backstop, ticket.masks);
    if !ticket.backstop && backstop::codex::is_started_by(&program.path, &args.command[1..]) {
        announce(
            "Codex is a static program, and the enclosing session has no backstop: \
             its own file tool is neither guarded nor saved.",
        );
    }
    Ok(holder::run_guarded(&ticket, &program, env))
}

/// Brings into view the file tools that the library cannot see, or says that they stay unseen.
fn cover_file_tools(
    program: &Program,
    args: &Args,
    env: &mut Environment,
    runtime_files: &Path,
    has_backstop: bool,
    masks: bool,
) {
    let arguments = &args.command[1..];
    let plugin = runtime_files.join(OPENCODE_PLUGIN_NAME);
    if opencode::is_started_by(&program.path, arguments)
        && let Some(gap) = opencode::cover(arguments, env, &plugin, has_backstop, masks)
    {
        announce(format_args!("{}; {}.", gap.reason, gap.remedy));
    }
}

/// Codex has no read tool, Hermes reads through commands, and OpenCode has its plugin already.
fn cover_read_tools(
    settings: &Settings,
    program: &Program,
    command: &mut Vec<OsString>,
    env: &mut Environment,
) -> anyhow::Result<()> {
    let agents = programs::agents_started_by(&program.argv);
    if agents.contains(&"claude") {
        read_tools::cover_claude(&settings.sensor_dir(), &settings.runtime_files.holder(), env)?;
        anyhow::ensure!(!read_tools::skips_hooks(command), "Claude Code runs no hook in this mode");
    }
    if agents.contains(&"opencode") && !opencode::is_started_by(&program.path, &command[1..]) {
        let plugin = settings.runtime_files.dir().join(OPENCODE_PLUGIN_NAME);
        opencode::load_plugin(&command[1..], env, &plugin)?;
    }
    if agents == ["gemini"] && !read_tools::cover_gemini(&settings.sensor_dir(), command)? {
        bail!("Gemini CLI needs an option for that; put `hermes-shim exec --` right before it");
    }
    Ok(())
}

fn agent_environment(policy: &EnvPolicy) -> Environment {
    let mut env = Environment::own();
    env.0.retain(|entry| {
        split_entry(entry.as_bytes()).is_none_or(|(name, _)| policy.passes_to_agent(&name))
    });
    env
}
