//! What a push would take from the remote, as far as this repository knows.

use std::collections::BTreeMap;

use super::git_refspecs::{Pusher, Route, Update, full_name, short_name};
use crate::eval::{Call, Damage, Eval};
use crate::finding::Stake;
use crate::pack::schema::Probe;
use crate::value;

/// How many of a branch's former tips are looked at.
const REFLOG_DEPTH: &str = "--max-count=1000";
/// Git takes so many hexadecimal digits for an object, whether it has that object or not.
const SHORTEST_OBJECT_ID: usize = 40;

impl Eval<'_> {
    pub(super) fn probe_push(
        &mut self,
        probe: Probe,
        call: &Call<'_>,
        operands: &[&str],
    ) -> Option<Damage> {
        // An earlier command may take the remote's commits in: the exec will tell.
        if probe == Probe::GitLease && self.setting.sensed && self.git_changed {
            return None;
        }
        let pusher = Pusher::of(self, call);
        if probe == Probe::GitPushSettings && !pusher.may_force() {
            return None;
        }
        let route = pusher.route(call, operands);
        let mut updates = route.updates.clone();
        match probe {
            Probe::GitLease => updates = unsafely_leased(&pusher, call, &route),
            Probe::GitPushSettings => updates.retain(|update| update.is_forced_by_settings),
            _ => {}
        }
        if updates.is_empty() {
            return None;
        }
        let mut damage = Damage::default();
        for update in &updates {
            let target = format!("{}/{}", route.remote, short_name(&update.name));
            if !update.name.contains('*') {
                let theirs = pusher.tracking_ref(&route.remote, &update.name);
                let kept = if update.source.is_empty() { "HEAD" } else { &update.source };
                damage.stakes.push(self.commits_of(theirs.as_ref().unwrap_or(&target), kept));
            }
            damage.targets.push(target);
        }
        damage.stakes.extend(self.push_stake(call));
        self.setting.place = pusher.urls(&route.remote);
        Some(damage)
    }

    fn commits_of(&self, theirs: &str, kept: &str) -> Stake {
        let revisions = vec![value::show(theirs), format!("^{}", value::show(kept))];
        Stake::Commits { dir: value::to_path(&self.cwd()), revisions }
    }

    /// `None` if a part of the command is not known yet.
    fn push_stake(&self, call: &Call<'_>) -> Option<Stake> {
        let mut args = Vec::new();
        for (variable, option) in [("GIT_DIR", "--git-dir"), ("GIT_WORK_TREE", "--work-tree")] {
            args.extend(self.variable(variable).map(|path| format!("{option}={path}")));
        }
        for (key, text) in self.git_settings_in_variables() {
            args.extend(["-c".to_owned(), format!("{key}={text}")]);
        }
        let mut words = call.words.iter();
        while let Some(word) = words.next() {
            // The folder has taken `-C` in.
            if word == "-C" {
                words.next();
            } else {
                args.push(word.clone());
            }
        }
        let folder = self.cwd();
        if !value::is_exact(&folder) || args.iter().any(|word| value::has_hole(word)) {
            return None;
        }
        let args = args.iter().map(|word| value::show(word)).collect();
        Some(Stake::Push { dir: value::to_path(&folder), args, is_preceded: self.git_changed })
    }
}

/// A lease holds whenever the remote is as it was last fetched, by whomever and however unseen.
/// So it is safe only for commits that the local branch has had.
fn unsafely_leased(pusher: &Pusher<'_, '_>, call: &Call<'_>, route: &Route) -> Vec<Update> {
    let format = "--format=%(refname) %(objectname)";
    let listed = pusher.ask(&["for-each-ref", format, "--sort=refname"]).unwrap_or_default();
    let refs: BTreeMap<&str, &str> = listed.lines().filter_map(|it| it.split_once(' ')).collect();
    let mut updates = Vec::new();
    for update in &route.updates {
        match update.name.contains('*') {
            true => updates.extend(refs.keys().filter_map(|local| update.for_ref(local))),
            false => updates.push(update.clone()),
        }
    }
    updates.retain(|update| {
        let tracking = pusher.tracking_ref(&route.remote, &update.name);
        let fetched = tracking.and_then(|name| refs.get(name.as_str()).copied());
        expected_by_lease(call, &update.name, fetched).is_some_and(|theirs| {
            refs.get(update.source.as_str()) != Some(&theirs)
                && drops_unseen_commits(pusher, theirs, update, &route.current)
        })
    });
    updates
}

/// What the remote's ref may be for the push to force it. `None` if it is not forced.
fn expected_by_lease<'v>(call: &Call<'v>, name: &str, fetched: Option<&'v str>) -> Option<&'v str> {
    let is_for_it = |lease: &&str| {
        full_name(lease.split_once(':').map_or(*lease, |(leased, _)| leased)) == name
    };
    let lease = call.args.values("--force-with-lease").find(is_for_it);
    if let Some((_, expected)) = lease.and_then(|lease| lease.split_once(':')) {
        return Some(expected).filter(|it| !it.is_empty() && !it.starts_with('-'));
    }
    let is_for_all = |word: &String| word.starts_with("--force-w") && !word.contains('=');
    let is_leased = lease.is_some() || call.words.iter().any(is_for_all);
    // With this option git makes the same check itself, unless it is told what to expect.
    fetched.filter(|_| is_leased && !call.args.has("--force-if-includes"))
}

fn drops_unseen_commits(
    pusher: &Pusher<'_, '_>,
    theirs: &str,
    update: &Update,
    current: &str,
) -> bool {
    let has_more = |kept: &[&str]| {
        let args = [&["rev-list", "--max-count=1", theirs, "--not"], kept, &["--"]].concat();
        pusher.ask(&args).map(|commits| !commits.is_empty())
    };
    match has_more(&[&update.source]) {
        Some(true) => {}
        Some(false) => return false,
        // It was never fetched, or there are more branches than may be looked at.
        None => {
            let is_object_id = theirs.len() >= SHORTEST_OBJECT_ID
                && theirs.bytes().all(|byte| byte.is_ascii_hexdigit());
            return is_object_id && !value::has_hole(&update.source);
        }
    }
    let is_head = update.source.starts_with("HEAD") || update.source.starts_with('@');
    let source_log = match (is_head, current) {
        (true, "") => "HEAD".to_owned(),
        (true, branch) => full_name(branch),
        (false, _) => full_name(&update.source),
    };
    let mut tips = String::new();
    for log in [&source_log, &update.name] {
        // A ref that does not exist has had nothing.
        tips += &pusher.ask(&["rev-list", "-g", REFLOG_DEPTH, log, "--"]).unwrap_or_default();
        tips.push('\n');
    }
    let kept: Vec<&str> = tips.split_whitespace().chain([update.source.as_str()]).collect();
    has_more(&kept).unwrap_or(true)
}
