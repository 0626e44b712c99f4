//! `hermes-shim config`

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};

use crate::base::atomic_file;
use crate::base::encoding;
use crate::base::paths::{Paths, create_private_dir};
use crate::base::text::{announce, escape};
use crate::config::{self, Config, Setting};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print every setting, and where its value comes from
    Show {
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// Edit shim.yaml in $VISUAL or $EDITOR, and save it if it is valid
    Edit,
    /// Print the path of shim.yaml
    Path,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let paths = Paths::from_env();
    match args.action {
        Action::Show { json } => show(&paths, json)?,
        Action::Edit => edit(&paths)?,
        Action::Path => writeln!(std::io::stdout(), "{}", paths.config_file().display())?,
    }
    Ok(0)
}

/// An agent must not be able to relax its own guard.
pub(super) fn refuse_inside_session(what: &str) -> anyhow::Result<()> {
    ensure!(
        !crate::session::inside(),
        "a guarded program may not {what}; ask the user to run this in a terminal of their own"
    );
    Ok(())
}

fn show(paths: &Paths, json: bool) -> anyhow::Result<()> {
    let config = Config::load(paths)?;
    for announcement in &config.announcements() {
        announce(announcement);
    }
    if let Some(warning) = config.smart_warning(config.mode, paths) {
        announce(warning);
    }
    let settings = config.describe();
    let mut out = std::io::stdout().lock();
    if json {
        let entry = |Setting { key, value, origin }: Setting| {
            (key.to_owned(), json!({ "value": value, "origin": origin.to_string() }))
        };
        return Ok(writeln!(out, "{}", Value::Object(settings.into_iter().map(entry).collect()))?);
    }
    for Setting { key, value, origin } in settings {
        let head = match &value {
            Value::Array(items) if !items.is_empty() => format!("{key}:"),
            single => format!("{key}: {}", shown(single)),
        };
        writeln!(out, "{head:<52} # {origin}")?;
        for item in value.as_array().into_iter().flatten() {
            writeln!(out, "  - {}", shown(item))?;
        }
    }
    Ok(())
}

fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| escape(text).into_owned())
}

/// Works on a draft, as `visudo` does: sessions never see a half-made or broken file.
fn edit(paths: &Paths) -> anyhow::Result<()> {
    refuse_inside_session("edit the guard's settings")?;
    let file = paths.config_file();
    let before = read_if_there(&file)?;
    create_private_dir(&paths.data_dir())?;
    let mut draft =
        tempfile::Builder::new().prefix("draft-").suffix(".yaml").tempfile_in(paths.data_dir())?;
    draft.write_all(before.as_deref().unwrap_or(config::TEMPLATE.as_bytes()))?;
    let draft = draft.into_temp_path();
    let edited = run_editor(&draft);
    let after = std::fs::read(&draft)?;
    if after == before.as_deref().unwrap_or(config::TEMPLATE.as_bytes()) {
        return edited;
    }
    edited.and_then(|()| save(paths, before.as_deref(), &after)).or_else(|error| {
        let kept = draft.keep()?;
        bail!("{error:#}\n{} is unchanged. Your text is in {}", file.display(), kept.display())
    })
}

fn save(paths: &Paths, before: Option<&[u8]>, after: &[u8]) -> anyhow::Result<()> {
    let checked = config::check_text(paths, &encoding::decode(after))?;
    for warning in &checked.warnings {
        announce(warning);
    }
    let file = paths.config_file();
    let _lock = atomic_file::lock(&config::lock_file(paths))?;
    ensure!(read_if_there(&file)?.as_deref() == before, "the file was changed while you edited it");
    Ok(atomic_file::replace(&file, after)?)
}

fn read_if_there(file: &Path) -> anyhow::Result<Option<Vec<u8>>> {
    match std::fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {}", file.display())),
    }
}

fn run_editor(file: &Path) -> anyhow::Result<()> {
    let chosen = |name| std::env::var(name).ok().filter(|editor| !editor.is_empty());
    let editor = chosen("VISUAL").or_else(|| chosen("EDITOR")).unwrap_or_else(|| "vi".into());
    // Through a shell, as the variable may hold options: `code --wait`.
    let script = format!("{editor} \"$1\"");
    let status = Command::new("/bin/sh").args(["-c", &script, "sh"]).arg(file).status()?;
    ensure!(status.success(), "the editor `{editor}` failed ({status}); set EDITOR to another");
    Ok(())
}
