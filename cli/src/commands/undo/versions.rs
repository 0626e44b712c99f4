//! `hermes-shim versions`, `show` and `restore`

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure};
use base64::Engine;
use hermes_shim_rules::Judge;
use hermes_shim_rules::files::Verb;

use super::access::Access;
use super::names::{Namer, brief, printable_line, recorded_path, recorded_paths};
use super::output::{BOLD, Output, print_json};
use super::report::print_left;
use super::revert::{carry_out, status_of};
use crate::base::text::{escape, list_some, size};
use crate::config::Config;
use crate::session::world;
use crate::undo::model::StepKind;
use crate::undo::redaction::{is_credential_file, redacted};
use crate::undo::views::{ReportView, VersionView};
use crate::undo::when::Clock;
use crate::undo::{Classifier, Found, Plan, Version};

/// A larger version is not held in memory, to be searched for secrets or put into JSON.
const LARGEST_READ: u64 = 16 << 20;
const MOST_CHOICES: usize = 10;

#[derive(clap::Args)]
pub struct ListArgs {
    /// The file, which need not exist any more
    path: PathBuf,
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ShowArgs {
    /// Its name from `hermes-shim versions`, or the start of that
    version: String,
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// Its name from `hermes-shim versions`, or the start of that
    version: String,
    /// Put it here, or into this folder, and not where it was
    #[arg(long, value_name = "PATH")]
    to: Option<PathBuf>,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[arg(long)]
    json: bool,
}

pub fn list(args: &ListArgs) -> anyhow::Result<u8> {
    let access = Access::new()?;
    let name = Namer::new(&access.paths).name(&recorded_path(&args.path)?);
    ensure!(
        !args.path.is_dir(),
        "{name} is a folder; `hermes-shim changes {name}` lists its files"
    );
    let mut versions = Vec::new();
    for path in recorded_paths(std::slice::from_ref(&args.path))? {
        versions.extend(access.index.versions_of(&path, access.reach())?);
    }
    versions.sort_by_key(|version| std::cmp::Reverse(version.time));
    if args.json {
        print_json(&versions.iter().map(VersionView::from).collect::<Vec<_>>())?;
        return Ok(0);
    }
    let mut out = Output::paged(access.own.is_none());
    let clock = Clock::local();
    for version in &versions {
        let mut text = format!(
            "{}  {}  {:>10}  {}",
            out.paint(BOLD, &version.name),
            clock.show(version.time),
            size(version.state.size),
            origin(version)
        );
        if let Some(cause) = &version.unsaved {
            text += &format!("  not saved: {}", escape(cause));
        }
        out.line(text)?;
    }
    match versions.is_empty() {
        true => out.line(format_args!("No version of {name} is kept; `hermes-shim changes` lists what has changed."))?,
        false => out.line("\n`hermes-shim show VERSION` prints one, and `hermes-shim restore VERSION` puts it back.")?,
    }
    out.finish()?;
    Ok(0)
}

fn origin(version: &Version) -> String {
    let step = &version.step;
    let relation = if version.is_written { "after" } else { "before" };
    match step.kind {
        StepKind::Undo | StepKind::Redo => format!("{relation} {}", step.command),
        StepKind::Agent => {
            format!("{relation} step {} of {}: the agent's own edit", step.number, step.run_id)
        }
        _ => {
            format!("{relation} step {} of {}: {}", step.number, step.run_id, brief(&step.command))
        }
    }
}

/// The version, once for each file that has had it. There is at least one.
fn find(access: &Access, given: &str) -> anyhow::Result<Vec<Version>> {
    let start = given.trim().to_ascii_lowercase();
    let is_name = !start.is_empty() && start.bytes().all(|byte| byte.is_ascii_hexdigit());
    let found = match is_name {
        true => access.index.find_version(&start, access.reach())?,
        false => Found::Nothing,
    };
    match found {
        Found::One(files) => match &files[0].unsaved {
            Some(cause) => bail!("version {} is not saved: {cause}", files[0].name),
            None => Ok(files),
        },
        Found::Several(names) => bail!(
            "several versions begin with `{given}`: {}; give more of the name",
            list_some(&names, MOST_CHOICES)
        ),
        Found::Nothing => {
            bail!("no version is called `{given}`; `hermes-shim versions PATH` lists a file's")
        }
    }
}

fn read(access: &Access, version: &Version) -> anyhow::Result<Vec<u8>> {
    ensure!(
        version.state.size <= LARGEST_READ,
        "version {} is larger than {}; only a plain `show` or `restore` outside a session gives it",
        version.name,
        size(LARGEST_READ)
    );
    access.index.read(&version.state.content)?.map_err(|cause| lost(version, &cause))
}

fn lost(version: &Version, cause: &str) -> anyhow::Error {
    anyhow!("version {} cannot be read: {cause}", version.name)
}

/// Whether a credential file has ever had these bytes.
fn is_credential(access: &Access, version: &Version) -> anyhow::Result<bool> {
    let files = access.index.paths_with_content_of(&version.state)?;
    Ok(version.state.size > 0 && access.index.holds_credentials(&files, &access.paths)?)
}

pub fn show(args: &ShowArgs) -> anyhow::Result<u8> {
    let access = Access::new()?;
    let version = &find(&access, &args.version)?[0];
    let mut out = Output::paged(access.own.is_none() && !args.json);
    if access.own.is_none() && !args.json && !out.is_terminal {
        let content = &version.state.content;
        access.index.verify(content)?.map_err(|cause| lost(version, &cause))?;
        match access.index.stream(content, |piece| out.bytes(piece)) {
            Err(crate::undo::Error::Io(error)) => return Err(error.into()),
            streamed => streamed?.map_err(|cause| lost(version, &cause))?,
        }
        out.finish()?;
        return Ok(0);
    }
    let mut bytes = read(&access, version)?;
    let is_binary = bytes.contains(&0);
    if access.own.is_some() {
        ensure!(
            !is_binary && !is_credential(&access, version)?,
            "version {} is of a credential file or is no text, so all of it is redacted inside a session; ask the user",
            version.name
        );
        bytes = redacted(&bytes)?;
    }
    if args.json {
        let mut view = serde_json::to_value(VersionView::from(version))?;
        match std::str::from_utf8(&bytes) {
            Ok(text) => view["text"] = text.into(),
            Err(_) => view["base64"] = base64::prelude::BASE64_STANDARD.encode(&bytes).into(),
        }
        print_json(&view)?;
    } else if out.is_terminal {
        ensure!(!is_binary, "version {} is no text; redirect it to a file", version.name);
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            out.line(printable_line(line.strip_suffix(b"\n").unwrap_or(line)))?;
        }
    } else {
        out.bytes(&bytes)?;
    }
    out.finish()?;
    Ok(0)
}

pub fn restore(args: &RestoreArgs) -> anyhow::Result<u8> {
    let access = Access::new()?;
    let namer = Namer::new(&access.paths);
    let files = find(&access, &args.version)?;
    let version = &files[0];
    if let Some(to) = args.to.as_ref().filter(|to| !to.is_dir()) {
        let is_meant_as_folder = to.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(!is_meant_as_folder, "{} is no folder; make it, or name a file", to.display());
    }
    let path = match &args.to {
        Some(to) if !to.is_dir() => recorded_path(to)?,
        _ if files.len() > 1 => {
            let names: Vec<String> = files.iter().map(|file| namer.name(&file.path)).collect();
            bail!(
                "several files have had version {}: {}; name one with --to PATH",
                version.name,
                list_some(&names, MOST_CHOICES)
            )
        }
        Some(to) => recorded_path(&to.join(version.path.file_name().unwrap_or_default()))?,
        None => version.path.clone(),
    };
    if access.own.is_some() {
        check_agents_restore(&access, &files, &path)?;
    }
    let session = match access.default_session()? {
        Some(session) => session,
        None => access.index.session_by_id(version.step.session)?,
    };
    let flag = match **session.header.place() == *access.place {
        true => String::new(),
        false => format!(" --session {}", session.header.run_id),
    };
    let title = format!("hermes-shim restore {}", version.name);
    let plan = Plan::restore(&access.store, session.header, &title, &version.state, &path)?;
    let report = carry_out(&access, plan, args.dry_run)?;
    if args.json {
        return status_of(&report, print_json(&ReportView::from(&report)));
    }
    let what = format!("version {} to {}", version.name, namer.name(&path));
    let outcome = if !report.is_complete() {
        format!("Cannot restore {what}:")
    } else if report.done.is_empty() {
        format!("{} is at version {} already.", namer.name(&path), version.name)
    } else if args.dry_run {
        format!("Would restore {what}.")
    } else {
        format!("Restored {what}. `hermes-shim undo{flag}` takes this back.")
    };
    let mut out = Output::direct();
    let printed = out.line(outcome).and_then(|()| print_left(&mut out, &namer, &report.left));
    status_of(&report, printed.and_then(|()| out.finish()))
}

/// An agent must not get a secret into a file that it may read, nor its own text into one of the
/// guard's, which the supervisor lets this program write.
fn check_agents_restore(access: &Access, files: &[Version], path: &Path) -> anyhow::Result<()> {
    let judge = Judge::new(world::policy_without_packs(&Config::default(), &access.paths));
    let places = Classifier::new(&access.paths, Some(&access.place), &[]).places;
    let real = |guarded: &PathBuf| guarded.canonicalize().unwrap_or_else(|_| guarded.clone());
    let is_guards = judge.may_be_guards(&places, Verb::Write, path)
        || judge.policy().guard_paths.iter().any(|guarded| path.starts_with(real(guarded)));
    ensure!(!is_guards, "{} is one of the guard's own files; ask the user", path.display());
    let version = &files[0];
    let was_there = files.iter().any(|file| file.path == path);
    let is_safe = if is_credential(access, version)? {
        was_there && is_credential_file(path, &access.paths)
    } else {
        was_there || {
            let bytes = read(access, version)?;
            redacted(&bytes)? == bytes
        }
    };
    ensure!(
        is_safe,
        "version {} holds a secret, so inside a session it goes back only where it was; ask the user",
        version.name
    );
    Ok(())
}
