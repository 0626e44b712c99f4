//! Where a push goes, as git works it out from its arguments and settings.

use crate::eval::{Call, Eval};
use crate::value::{self, UNKNOWN};

const ALL_BRANCHES: &str = "refs/heads/*";

/// The repository that pushes.
pub(super) struct Pusher<'e, 'a> {
    eval: &'e Eval<'a>,
    /// The option that names its git folder, if the command has one.
    git_dir: Option<String>,
    /// Those about remotes, branches and pushes. The last of a key wins.
    settings: Vec<(String, String)>,
}

/// A push, with all that it leaves to the settings filled in.
pub(super) struct Route {
    /// A name or a URL.
    pub remote: String,
    /// Empty on a detached `HEAD`, and a hole if it is not known.
    pub current: String,
    pub updates: Vec<Update>,
}

/// One ref that a push sets, or many if both sides have a `*`.
#[derive(Clone)]
pub(super) struct Update {
    /// Empty for a deletion.
    pub source: String,
    /// In full, as the remote has it.
    pub name: String,
    pub is_forced_by_settings: bool,
}

impl Update {
    fn new(source: &str, name: &str) -> Self {
        Self { source: source.to_owned(), name: full_name(name), is_forced_by_settings: false }
    }

    /// What it does with a local ref, if its source stands for that.
    pub fn for_ref(&self, local: &str) -> Option<Self> {
        let name = mapped(&full_name(&self.source), &self.name, local)?;
        Some(Self { source: local.to_owned(), name, ..*self })
    }
}

impl<'e, 'a> Pusher<'e, 'a> {
    pub fn of(eval: &'e Eval<'a>, call: &Call<'_>) -> Self {
        let git_dir = call.args.value("--git-dir").map(String::from);
        let git_dir = git_dir.or_else(|| eval.variable("GIT_DIR"));
        let git_dir = git_dir.map(|folder| format!("--git-dir={folder}"));
        let mut pusher = Self { eval, git_dir, settings: Vec::new() };
        // Git fails if there is no such setting.
        let listed = pusher.ask(&["config", "--get-regexp", r"^(remote|branch|push)\."]);
        for line in listed.unwrap_or_default().lines() {
            let (key, text) = line.split_once(' ').unwrap_or((line, "true"));
            pusher.settings.push((key.to_owned(), text.to_owned()));
        }
        pusher.settings.extend(eval.git_settings(call));
        let switches = call.args.values("-c").filter(|setting| !setting.contains('='));
        pusher.settings.extend(switches.map(|key| (key.to_owned(), "true".to_owned())));
        pusher
    }

    pub fn ask(&self, args: &[&str]) -> Option<String> {
        let args: Vec<&str> = self.git_dir.as_deref().into_iter().chain(args.to_vec()).collect();
        Some(self.eval.git(&self.eval.cwd(), &args)?.trim_end().to_owned())
    }

    fn all(&self, key: &str) -> Vec<&str> {
        let found = self.settings.iter().filter(|(known, _)| known.eq_ignore_ascii_case(key));
        found.map(|(_, text)| text.as_str()).collect()
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }

    /// Whether the settings of any remote could force a push.
    pub fn may_force(&self) -> bool {
        let mut keys = self.settings.iter().map(|(key, _)| key.to_ascii_lowercase());
        keys.any(|key| key.ends_with(".mirror") || key.ends_with(".push"))
    }

    /// `operands` are the remote and the refspecs.
    pub fn route(&self, call: &Call<'_>, operands: &[&str]) -> Route {
        let current = match self.eval.switched_branch {
            true => None,
            false => self.ask(&["branch", "--show-current"]),
        };
        let current = current.unwrap_or(UNKNOWN.into());
        let remote = (operands.first().copied())
            .or(call.args.value("--repo"))
            .or(self.setting(&format!("branch.{current}.pushremote")))
            .or(self.setting("remote.pushdefault"))
            .or(self.setting(&format!("branch.{current}.remote")))
            .unwrap_or("origin");
        let mut route = Route { remote: remote.to_owned(), current, updates: Vec::new() };
        let mut refspecs = operands.iter().skip(1);
        while let Some(&refspec) = refspecs.next() {
            let tag = if refspec == "tag" { refspecs.next() } else { None };
            let refspec = tag.map_or(refspec.to_owned(), |tag| format!("refs/tags/{tag}"));
            route.updates.push(match call.args.has("--delete") {
                true => Update::new("", &refspec),
                false => self.update_by_argument(&route, refspec.trim_start_matches('+')),
            });
        }
        if call.args.has("--tags") {
            route.updates.push(Update::new("refs/tags/*", "refs/tags/*"));
        }
        if route.updates.is_empty() {
            route.updates = self.default_updates(call, &route);
        }
        route
    }

    fn update_by_argument(&self, route: &Route, refspec: &str) -> Update {
        let update = update_of(route, refspec);
        if refspec.contains([':', '*']) {
            return update;
        }
        let mut configured = self.configured_updates(route).into_iter();
        configured
            .find_map(|configured| configured.for_ref(&update.name))
            .unwrap_or_else(|| self.to_upstream(update))
    }

    fn default_updates(&self, call: &Call<'_>, route: &Route) -> Vec<Update> {
        let mirror = self.setting(&format!("remote.{}.mirror", route.remote));
        let is_mirror = mirror.is_some_and(|text| {
            !matches!(text.to_ascii_lowercase().as_str(), "false" | "no" | "off" | "0" | "")
        });
        let all_branches = Update::new(ALL_BRANCHES, ALL_BRANCHES);
        if is_mirror || call.args.has_any(&["--mirror", "--all", "--branches"]) {
            return vec![Update { is_forced_by_settings: is_mirror, ..all_branches }];
        }
        let configured = self.configured_updates(route);
        match self.setting("push.default") {
            _ if !configured.is_empty() => configured,
            Some("matching") => vec![all_branches],
            _ => vec![self.to_upstream(update_of(route, "HEAD"))],
        }
    }

    fn configured_updates(&self, route: &Route) -> Vec<Update> {
        let of_refspec = |refspec: &str| {
            let update = update_of(route, refspec.trim_start_matches('+'));
            let is_forced_by_settings = refspec.starts_with('+') || update.source.is_empty();
            Update { is_forced_by_settings, ..update }
        };
        self.all(&format!("remote.{}.push", route.remote)).into_iter().map(of_refspec).collect()
    }

    /// `push.default` can send a branch to its upstream, which may have another name.
    fn to_upstream(&self, update: Update) -> Update {
        let upstream = self.setting(&format!("branch.{}.merge", short_name(&update.name)));
        match (self.setting("push.default"), upstream) {
            (Some("upstream" | "tracking"), Some(upstream)) => {
                Update::new(&update.source, upstream)
            }
            _ => update,
        }
    }

    /// The local copy of a remote's ref, which is what a lease expects unless it says otherwise.
    pub fn tracking_ref(&self, remote: &str, name: &str) -> Option<String> {
        self.all(&format!("remote.{remote}.fetch")).into_iter().find_map(|refspec| {
            let (theirs, ours) = refspec.trim_start_matches('+').split_once(':')?;
            mapped(theirs, ours, name)
        })
    }

    pub fn urls(&self, remote: &str) -> Vec<String> {
        let configured = ["pushurl", "url"].map(|key| self.all(&format!("remote.{remote}.{key}")));
        let urls = configured.into_iter().find(|urls| !urls.is_empty()).unwrap_or(vec![remote]);
        let absolute = |url: &str| match url.contains(':') || url.starts_with(value::is_hole) {
            true => url.to_owned(),
            false => self.eval.absolute(url),
        };
        urls.into_iter().map(absolute).collect()
    }
}

fn update_of(route: &Route, refspec: &str) -> Update {
    match refspec.split_once(':') {
        Some(("", "")) => Update::new(ALL_BRANCHES, ALL_BRANCHES),
        Some((source, name)) => Update::new(source, name),
        None if matches!(refspec, "HEAD" | "@") => Update::new("HEAD", &route.current),
        None => Update::new(refspec, refspec),
    }
}

/// What `name` becomes under the refspec `from:to`.
fn mapped(from: &str, to: &str, name: &str) -> Option<String> {
    let Some((start, end)) = from.split_once('*') else {
        return (from == name).then(|| to.to_owned());
    };
    Some(to.replacen('*', name.strip_prefix(start)?.strip_suffix(end)?, 1))
}

/// A name that does not say what it is counts as a branch.
pub(super) fn full_name(name: &str) -> String {
    match name.split_once('/') {
        Some(("refs", _)) => name.to_owned(),
        Some(("heads" | "tags", _)) => format!("refs/{name}"),
        _ => format!("refs/heads/{name}"),
    }
}

pub(super) fn short_name(name: &str) -> &str {
    name.strip_prefix("refs/heads/").unwrap_or(name)
}
