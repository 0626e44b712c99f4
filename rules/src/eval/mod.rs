//! Runs a command in the abstract, and collects what it would destroy.
//!
//! The evaluator walks shell text as a shell would, over values that may have holes (see
//! [`crate::value`]). Each command returns what it would print, so data flows through pipes,
//! substitutions and files. Programs are read by their packs; wrappers come back here with their
//! payload. Work is counted against fixed limits, and running out is itself a finding.

mod braces;
mod builtins;
mod compound;
mod conditions;
mod effects;
mod entry;
mod expand;
mod invoke;
pub(crate) mod limits;
mod lineage;
mod parameters;
mod place;
mod queries;
mod redirect;
mod report;
mod simple;
mod spelling;
mod stored;
mod test_settings;
mod unnamed;
mod variables;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

pub(crate) use invoke::Call;
use limits::Budget;
use lineage::Lineage;
pub(crate) use report::Damage;
use variables::Variables;

use crate::finding::Finding;
use crate::judge::Judge;
use crate::paths::{Footprints, Landmarks, Repositories, Selection};
use crate::programs::{Container, ProcessQuery};
use crate::shell::ast::{Command, Script};
use crate::value::{self, UNKNOWN};
use crate::world::{Scene, World};

/// Where and how the command in hand would run.
#[derive(Clone, Default)]
pub(crate) struct Setting {
    /// The world is as the command will find it, or will be looked at again when it is.
    pub live: bool,
    /// The command's own exec will still be judged.
    pub sensed: bool,
    /// The execs of its children will be judged.
    pub guarded: bool,
    /// It runs only under a condition that is not known.
    pub uncertain: bool,
    /// Something reads its output.
    pub captured: bool,
    /// It outlives the caller.
    pub detached: bool,
    /// `xargs` or its kin runs it, over any number of files.
    pub bulk: bool,
    /// Those are a few files that the text spells out.
    pub spelled_out: bool,
    /// How many pipes and `&`s it is inside, since the last condition.
    pub forks: u32,
    pub loops: u32,
    /// How many shells were opened to reach it.
    pub shells: u32,
    /// Its shell is an agent's own wrapper.
    pub agent_wrapper: bool,
    /// The machine that runs it, if not this one.
    pub remote: Option<Rc<str>>,
    pub container: Option<Rc<Container>>,
    /// It stands for a call in inline code.
    pub in_code: bool,
    /// It is a database client, whose damage passes a container's walls.
    pub database: bool,
    /// The words that say which server, database or remote it reaches.
    pub place: Vec<String>,
}

/// What a numbered hole stands for.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// One of these values, by which branch ran or which round of a loop it is.
    Either(Rc<[String]>),
    /// The contents of this credential file.
    Secret(String),
    /// The contents of this file, which may be secret, in a form that can be read.
    Verbatim(String),
    /// The password or key that this program prints.
    Credential(String),
    /// All that this file on this machine holds. It is read only for a program that acts on it.
    File(String),
    /// The value of this variable, which is a key to some service.
    Token(String),
    /// An unset variable that is named after this program.
    Program(String),
    /// The paths that a search finds.
    Found(Rc<Selection>),
    /// The ids of the processes that a search finds.
    Pids(Rc<ProcessQuery>),
}

pub(crate) struct Eval<'a> {
    pub judge: &'a Judge,
    pub scene: &'a Scene,
    pub world: &'a dyn World,
    /// This machine, even while `world` is another.
    pub local_world: &'a dyn World,
    pub setting: Setting,
    /// It is an exec that is judged, whose process exists.
    pub is_exec: bool,
    pub exec_argv: Vec<Vec<u8>>,
    pub remark: Option<String>,
    pub budget: Budget,
    pub variables: Variables,
    /// What the text has written so far, by absolute path.
    pub files: HashMap<String, String>,
    /// Where it has copied or moved something. Such a name may be the folder that took it.
    pub destinations: HashSet<String>,
    /// The symbolic links that it has made.
    pub links: HashMap<String, String>,
    pub footprints: Footprints,
    /// The text has run git commands that change what later ones would lose.
    pub git_changed: bool,
    /// One of them may have changed the current branch.
    pub switched_branch: bool,
    /// Where its only such command so far has stashed all changes.
    pub stashed_in: Option<String>,
    pub wrote_files: bool,
    pub started_container: bool,
    /// How many names `mktemp` has made.
    pub fresh_names: usize,
    /// The host that the text contacted last.
    pub contacted: Option<String>,
    /// Whether the last command succeeds, if that is known.
    pub status: Option<bool>,
    pub landmarks: OnceCell<Landmarks>,
    pub repositories: Repositories,
    lineage: OnceCell<Lineage>,
    origins: Vec<Origin>,
    /// Each function's body, and whether it has been called.
    functions: HashMap<String, (Arc<Command>, bool)>,
    /// The functions in progress, each with the `forks` of its call.
    calls: Vec<(String, u32)>,
    /// The signal and text of each trap of the shell in hand.
    traps: Vec<(String, String)>,
    /// The scripts of `>(…)`, by the names that stand for them.
    readers: HashMap<String, Script>,
    /// The input of the command whose words are being expanded, which its substitutions inherit.
    input: Rc<str>,
    /// The simple command in hand, and its place in the judged text.
    argv: Rc<[String]>,
    span: Option<Range<usize>>,
    /// The syntax tree in hand is that of the judged text, so its spans mean something.
    in_source: bool,
    findings: Vec<Finding>,
}

impl<'a> Eval<'a> {
    pub fn new(judge: &'a Judge, scene: &'a Scene, world: &'a dyn World) -> Self {
        let follows = scene.sensor_follows;
        Self {
            judge,
            scene,
            world,
            local_world: world,
            setting: Setting {
                live: follows,
                sensed: follows,
                guarded: follows,
                ..Setting::default()
            },
            is_exec: false,
            exec_argv: Vec::new(),
            remark: None,
            budget: Budget::default(),
            variables: Variables::default(),
            files: HashMap::new(),
            destinations: HashSet::new(),
            links: HashMap::new(),
            footprints: Footprints::default(),
            git_changed: false,
            switched_branch: false,
            stashed_in: None,
            wrote_files: false,
            started_container: false,
            fresh_names: 0,
            contacted: None,
            status: None,
            landmarks: OnceCell::new(),
            repositories: Repositories::default(),
            lineage: OnceCell::new(),
            origins: Vec::new(),
            functions: HashMap::new(),
            calls: Vec::new(),
            traps: Vec::new(),
            readers: HashMap::new(),
            input: Rc::default(),
            argv: Rc::default(),
            span: None,
            in_source: false,
            findings: Vec::new(),
        }
    }

    /// Runs `work` in a changed setting.
    pub fn within<T>(
        &mut self,
        change: impl FnOnce(&mut Setting),
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.setting.clone();
        change(&mut self.setting);
        let result = work(self);
        self.setting = outer;
        result
    }

    /// A new hole.
    pub fn hole(&mut self, origin: Origin) -> String {
        let Some(mark) = value::numbered_hole(self.origins.len()) else {
            self.budget.exhaust("it has too many values that depend on the run");
            return UNKNOWN.into();
        };
        self.origins.push(origin);
        mark.into()
    }

    pub fn origin(&self, mark: char) -> Option<&Origin> {
        self.origins.get(value::hole_number(mark)?)
    }

    /// The origins of a value's holes.
    pub fn origins_in<'s>(&'s self, text: &'s str) -> impl Iterator<Item = &'s Origin> {
        let marked = if value::has_marks(text) { text } else { "" };
        marked.chars().filter_map(|mark| self.origin(mark))
    }
}
