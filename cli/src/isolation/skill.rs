//! What a skill says that it needs, in the front matter of its `SKILL.md`.

use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::base::encoding;
use crate::config::yaml::{self, Node};

const VARIABLES: &str = "required_environment_variables";
const FILES: &str = "required_credential_files";

pub struct Skill {
    pub file: PathBuf,
    pub variables: Vec<String>,
    /// As written: the skill's author is not trusted with them.
    pub credential_files: Vec<String>,
}

impl Skill {
    /// Reads a `SKILL.md`, or the one in a folder.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let file = if path.is_dir() { path.join("SKILL.md") } else { path.to_owned() };
        let unreadable = || format!("cannot read the skill {}", file.display());
        let text = encoding::read(&file, 16 << 20).with_context(unreadable)?.text;
        // Many descriptions are not valid YAML.
        let settings = front_matter(&text);
        let root = yaml::parse(settings)
            .or_else(|_| yaml::parse(&yaml::sections(settings, &[VARIABLES, FILES])))
            .with_context(unreadable)?;
        let variables = names(&root, VARIABLES, ["name", "env_var"]);
        Ok(Self { variables, credential_files: names(&root, FILES, ["path", "name"]), file })
    }
}

/// The text up to the second `---` line. The first stays, so that line numbers hold.
fn front_matter(text: &str) -> &str {
    if !text.trim_start().starts_with("---") {
        return "";
    }
    let body = text.len() - text.trim_start().len() + 3;
    text[body..].find("\n---").map_or(text, |end| &text[..=body + end])
}

/// Each item is a name, or a mapping that holds it under one of `fields`.
fn names(root: &Node, key: &str, fields: [&str; 2]) -> Vec<String> {
    let name = |item: &Node| {
        let node = fields.iter().find_map(|field| item.get(field)).unwrap_or(item);
        node.text().map(|text| text.trim().to_owned())
    };
    root.get(key).into_iter().flat_map(Node::items).filter_map(name).collect()
}
