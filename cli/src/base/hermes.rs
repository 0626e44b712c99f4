//! Where Hermes Agent keeps its settings, and how to tell it by its command line.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const PROGRAMS: [&str; 3] = ["hermes", "hermes-acp", "hermes-agent"];
const PACKAGES: [&str; 3] = ["hermes_cli", "tui_gateway", "acp_adapter"];
/// Their values may look like `-p`.
const OPTIONS_WITH_VALUE: [&str; 12] = [
    "-z",
    "--oneshot",
    "-m",
    "--model",
    "--provider",
    "-t",
    "--toolsets",
    "-r",
    "--resume",
    "-s",
    "--skills",
    "--usage-file",
];

/// The folders beside the root, each with a `config.yaml` and a `.env`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Folders {
    /// Takes the root's place, unless the default profile is in use.
    pub profile: Option<PathBuf>,
    /// An administrator's, which outranks the user's. It need not exist.
    pub managed: Option<PathBuf>,
}

impl Folders {
    /// `named` is what `$HERMES_HOME` says. Only a profile's own folder outranks `active_profile`.
    pub fn find(named: &Path) -> Self {
        let active = || {
            let name = super::encoding::read(&named.join("active_profile"), 1 << 20).ok()?.text;
            profile_folder(named, &name)
        };
        let managed = super::paths::absolute_var("HERMES_MANAGED_DIR");
        Self {
            profile: root_above(named).map(|_| named.to_owned()).or_else(active),
            managed: Some(managed.unwrap_or_else(|| "/etc/hermes".into())),
        }
    }
}

/// The root, if `folder` is a profile's.
pub fn root_above(folder: &Path) -> Option<&Path> {
    folder.parent().filter(|parent| parent.ends_with("profiles"))?.parent()
}

/// The folder of the profile so named, if it exists. The default profile has none.
pub fn profile_folder(root: &Path, name: &str) -> Option<PathBuf> {
    let name = name.trim().to_lowercase();
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let is_valid = !name.is_empty() && name != "default" && name.bytes().all(is_plain);
    Some(root.join("profiles").join(name)).filter(|folder| is_valid && folder.is_dir())
}

/// Hermes's own arguments, if this command line starts it, be it through Python or a launcher.
pub fn arguments(argv: &[Vec<u8>]) -> Option<&[Vec<u8>]> {
    for (index, word) in argv.iter().enumerate() {
        let word = str::from_utf8(word).ok()?;
        let name = word.rsplit('/').next()?;
        if PROGRAMS.contains(&name) || PACKAGES.contains(&name.split('.').next()?) {
            return Some(&argv[index + 1..]);
        }
        let is_launcher = name.starts_with("python")
            || ["env", "nice", "nohup", "uv", "uvx", "pipx", "run", "sh", "bash"].contains(&name);
        if !is_launcher && !word.starts_with('-') && !word.contains('=') {
            break;
        }
    }
    None
}

/// The profile that this command line starts Hermes with, if it names one.
pub fn profile_argument(argv: &[Vec<u8>]) -> Option<&str> {
    let mut words = arguments(argv)?.iter().map(|word| str::from_utf8(word).unwrap_or_default());
    loop {
        match words.next()? {
            "--" | "--args" => return None,
            "-p" | "--profile" => return words.next(),
            word if OPTIONS_WITH_VALUE.contains(&word) => drop(words.next()),
            word if word.starts_with("--profile=") => return word.strip_prefix("--profile="),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_profile_is_read_from_hermes_s_command_line_alone() {
        for (line, profile) in [
            ("hermes -p work", Some("work")),
            ("/v/bin/python3.12 /v/bin/hermes chat --profile=work", Some("work")),
            ("python -m hermes_cli.main -m x --profile work", Some("work")),
            ("env A=1 uv run hermes -p work", Some("work")),
            ("hermes -z -p work", None),
            ("hermes mcp add x --args docker --profile work", None),
            ("claude -p work", None),
            ("mkdir hermes -p work", None),
        ] {
            let argv: Vec<Vec<u8>> = line.split(' ').map(Into::into).collect();
            assert_eq!(super::profile_argument(&argv), profile, "{line}");
        }
    }
}
