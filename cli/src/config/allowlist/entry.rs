//! One entry: how it is written, and what it covers.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use hermes_shim_rules::{
    Finding, Judge, Policy, Verdict, glob, is_simple_command, rules_for_hermes,
};

use crate::config::yaml::{self, Fault, Node, Value, quote};

/// Stands for the workspace of a session that has none. A real one is an absolute path.
pub(super) const NO_WORKSPACE: &str = "none";
const OPERATORS: &[char] = &['\n', ';', '&', '|', '<', '>', '`', '('];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AllowlistEntry {
    /// A rule's id or Hermes's description of it, a program, or a command that may be a glob.
    Text(String),
    Scoped(Scope),
}

/// A rule, narrowed by each field that is present.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub(super) rule: String,
    pub(super) targets: Option<Vec<String>>,
    pub(super) command: Option<String>,
    pub(super) place: Option<String>,
    pub(super) workspace: Option<String>,
}

impl AllowlistEntry {
    /// What the answer `always` saves. A finding without targets is tied to its command instead.
    pub fn for_finding(finding: &Finding, workspace: Option<&Path>) -> Self {
        let mut targets = finding.targets.clone();
        targets.sort();
        targets.dedup();
        Self::Scoped(Scope {
            rule: finding.rule.clone(),
            command: targets.is_empty().then(|| finding.command.clone()),
            targets: Some(targets).filter(|targets| !targets.is_empty()),
            place: finding.place.clone(),
            workspace: Some(workspace.map_or(NO_WORKSPACE.into(), |w| w.to_string_lossy().into())),
        })
    }

    /// Reads an item of the list. An empty one is no entry.
    pub(in crate::config) fn from_node(node: &Node) -> Result<Option<Self>, Fault> {
        match &node.value {
            Value::Null => Ok(None),
            Value::Text(text) if text.trim().is_empty() => Ok(None),
            Value::Text(text) => Ok(Some(Self::Text(text.trim().into()))),
            _ => Scope::from_node(node).map(|scope| Some(Self::Scoped(scope))),
        }
    }

    /// The entry as an item of a YAML list.
    pub(super) fn to_yaml(&self) -> String {
        match self {
            Self::Text(text) => quote(text),
            Self::Scoped(_) => self.to_string(),
        }
    }

    pub fn covers(&self, finding: &Finding, command: &str, workspace: Option<&Path>) -> bool {
        match self {
            Self::Scoped(scope) => scope.covers(finding, workspace),
            Self::Text(text) => {
                text == base_name(&finding.program)
                    || *text == finding.rule
                    || rules_named(text).contains(&finding.rule.as_str())
                    || covers_command(text, finding, command.trim())
            }
        }
    }

    pub fn is_broad(&self) -> bool {
        match self {
            Self::Scoped(scope) => scope.targets.is_none() && scope.command.is_none(),
            Self::Text(text) => {
                !text.trim_end_matches(['*', ' ']).contains(' ') || !rules_named(text).is_empty()
            }
        }
    }

    /// Why the entry can never allow anything, if that is plain from how it is written.
    pub fn flaw(&self) -> Option<String> {
        let name = match self {
            Self::Text(text) => text,
            Self::Scoped(scope) => &scope.rule,
        };
        let judge = Judge::new(Policy::default());
        let cause = match self {
            _ if judge.rule(name).is_some_and(|rule| rule.verdict == Verdict::Block) => {
                "that rule blocks, and no entry can allow a blocked command".to_owned()
            }
            Self::Text(text) if is_list_of_commands(text) => {
                "an entry matches only a simple command, so name the rule and its targets"
                    .to_owned()
            }
            Self::Text(_) => return None,
            Self::Scoped(scope) => format!("`{}` must be an absolute path", scope.relative_path()?),
        };
        Some(format!("`{self}` allows nothing: {cause}"))
    }

    /// The name that looks like a rule's id, if `judge` has no such rule.
    pub fn unknown_rule(&self, judge: &Judge) -> Option<&str> {
        let name = match self {
            Self::Scoped(scope) => &scope.rule,
            Self::Text(text) => {
                let (group, _) = text.split_once('.').filter(|_| !text.contains(' '))?;
                judge.rules().iter().find(|rule| rule.id.split('.').next() == Some(group))?;
                text
            }
        };
        judge.rule(name).is_none().then_some(name.as_str())
    }

    /// What the entry allows, as the end of a sentence.
    pub fn reach(&self) -> String {
        let text = match self {
            Self::Scoped(scope) if self.is_broad() => {
                return format!("the rule {} on any target", scope.rule);
            }
            Self::Scoped(_) => return "this rule, only as named".into(),
            Self::Text(text) => text,
        };
        match &rules_named(text)[..] {
            [] if glob::has_wildcard(text) => "every simple command that matches".into(),
            [] if text.contains(' ') => "this command".into(),
            [] if text.contains('.') => format!("all that a program or a rule named {text} does"),
            [] => format!("all that the program {text} does"),
            [rule] => format!("the rule {rule} on any target"),
            rules => format!("the rules {} on any target", rules.join(", ")),
        }
    }
}

impl Scope {
    fn from_node(node: &Node) -> Result<Self, Fault> {
        let misfit = |node: &Node| {
            node.fault(
                "an entry of command_allowlist is text (in quotes, if it holds `: `), \
                 or has the keys rule, targets, command, place and workspace",
            )
        };
        let text = |node: &Node| node.text().map(String::from).ok_or_else(|| misfit(node));
        let mut scope = Self::default();
        for (key, value) in node.pairs() {
            match key.text() {
                Some("rule") => scope.rule = text(value)?,
                Some("command") => scope.command = Some(text(value)?),
                Some("place") => scope.place = Some(text(value)?),
                Some("workspace") => scope.workspace = Some(text(value)?),
                Some("targets") => {
                    scope.targets = Some(value.items().iter().map(text).collect::<Result<_, _>>()?);
                }
                _ => return Err(misfit(key)),
            }
        }
        if scope.rule.is_empty() { Err(misfit(node)) } else { Ok(scope) }
    }

    /// Findings name paths in full. Those of other rules may name a branch or a table instead.
    fn relative_path(&self) -> Option<&String> {
        let takes_paths = ["delete.", "protected."].iter().any(|it| self.rule.starts_with(it));
        let targets = self.targets.iter().flatten().filter(|_| takes_paths);
        let workspace = self.workspace.iter().filter(|it| *it != NO_WORKSPACE);
        // A saved target may also lie on another machine, or under a folder that was not known.
        targets.chain(workspace).find(|path| !path.starts_with('/') && !path.contains([':', '…']))
    }

    fn covers(&self, finding: &Finding, workspace: Option<&Path>) -> bool {
        let names_all = |targets: &Vec<String>| {
            !finding.targets.is_empty() && finding.targets.iter().all(|t| targets.contains(t))
        };
        let workspace = workspace.unwrap_or(Path::new(NO_WORKSPACE));
        self.rule == finding.rule
            && self.targets.as_ref().is_none_or(names_all)
            && self.command.as_ref().is_none_or(|command| *command == finding.command)
            && (self.place.is_none() || self.place == finding.place)
            && self.workspace.as_ref().is_none_or(|own| Path::new(own) == workspace)
    }
}

/// The built-in rules that `text` stands for, as an id or as Hermes's description.
fn rules_named(text: &str) -> Vec<&str> {
    match Judge::new(Policy::default()).rule(text) {
        Some(_) => vec![text],
        None => rules_for_hermes(text),
    }
}

fn is_list_of_commands(text: &str) -> bool {
    ["&&", "|", ";"].iter().any(|operator| text.contains(operator))
        && !is_simple_command(text.as_bytes())
        && rules_named(text).is_empty()
}

fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

fn covers_command(pattern: &str, finding: &Finding, command: &str) -> bool {
    // Quoted operators are data only if the judge found no command inside the quotes.
    let is_compound = !is_simple_command(command.as_bytes())
        || command != finding.command && command.contains(OPERATORS);
    let matches = |text: &str| text == pattern || glob::matches_plain(pattern, text);
    !is_compound && (matches(command) || matches(&finding.command))
}

/// The text that prompts and `allowlist list` show, and that `allowlist add` and `remove` take.
impl fmt::Display for AllowlistEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = match self {
            Self::Text(text) => return f.write_str(text),
            Self::Scoped(scope) => scope,
        };
        write!(f, "{{rule: {}", quote(&scope.rule))?;
        if let Some(targets) = &scope.targets {
            let targets: Vec<String> = targets.iter().map(|target| quote(target)).collect();
            write!(f, ", targets: [{}]", targets.join(", "))?;
        }
        for (key, value) in
            [("command", &scope.command), ("place", &scope.place), ("workspace", &scope.workspace)]
        {
            if let Some(value) = value {
                write!(f, ", {key}: {}", quote(value))?;
            }
        }
        f.write_str("}")
    }
}

impl FromStr for AllowlistEntry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "" => Err("an entry cannot be empty".into()),
            text if text.starts_with('{') => yaml::parse(text)
                .and_then(|node| Scope::from_node(&node))
                .map(Self::Scoped)
                .map_err(|fault| fault.message),
            text => Ok(Self::Text(text.into())),
        }
    }
}
