//! What a push would take from the remote, as far as this repository knows.

use crate::eval::{Call, Damage, Eval};
use crate::finding::Stake;
use crate::value;

/// How many of a branch's former tips are looked at.
const REFLOG_DEPTH: &str = "--max-count=1000";
const MOST_BRANCHES: usize = 16;

/// One branch that a lease may overwrite.
struct Leased {
    source: String,
    /// Its name on the remote.
    branch: String,
}

impl Eval<'_> {
    pub(super) fn pushed(&self, call: &Call<'_>, taken: usize) -> Damage {
        let operands = call.args.after(taken);
        let remote = operands.first().copied().unwrap_or("origin");
        let refspecs = operands.get(1..).unwrap_or_default();
        let mut damage = Damage::default();
        for refspec in refspecs.iter().map(|refspec| refspec.trim_start_matches('+')) {
            let (source, branch) = refspec.split_once(':').unwrap_or((refspec, refspec));
            let theirs =
                value::show(&format!("{remote}/{}", branch.trim_start_matches("refs/heads/")));
            let kept = if source.is_empty() || call.args.has("--delete") { "HEAD" } else { source };
            damage.stakes.push(self.commits_of(&theirs, &value::show(kept)));
            damage.targets.push(theirs);
        }
        if refspecs.is_empty() {
            damage.targets.push(remote.to_owned());
            damage.stakes.push(self.commits_of("@{upstream}", "HEAD"));
        }
        damage.stakes.extend(self.push_stake(call));
        damage
    }

    /// A lease holds whenever the remote is as it was last fetched, by whomever and however unseen.
    /// So it is safe only for commits that the local branch has had.
    pub(super) fn leased(&self, call: &Call<'_>, taken: usize) -> Option<Damage> {
        // An earlier command may take those commits in: the exec will tell.
        if self.setting.sensed && self.git_changed || self.names_another_repository(call) {
            return None;
        }
        let operands = call.args.after(taken);
        let current = self.ask_git(&["branch", "--show-current"])?;
        let remote = match operands.first().copied().or(call.args.value("--repo")) {
            Some(remote) => remote.to_owned(),
            None => self.default_remote(&current),
        };
        let refspecs = operands.get(1..).unwrap_or_default();
        let mut damage = Damage::default();
        for leased in self.leased_branches(call, refspecs, &current, &remote) {
            let expected = call.args.values("--force-with-lease").find_map(|lease| {
                let (branch, expected) = lease.split_once(':')?;
                (short_name(branch) == leased.branch).then(|| expected.to_owned())
            });
            // With this option git makes the same check itself, unless it is told what to expect.
            if expected.is_none() && call.args.has("--force-if-includes") {
                continue;
            }
            let theirs = expected.unwrap_or(format!("refs/remotes/{remote}/{}", leased.branch));
            if self.drops_unseen_commits(&theirs, &leased, &current) {
                damage.targets.push(format!("{remote}/{}", leased.branch));
                damage.stakes.push(self.commits_of(&theirs, &leased.source));
            }
        }
        if damage.targets.is_empty() {
            return None;
        }
        damage.stakes.extend(self.push_stake(call));
        Some(damage)
    }

    /// `remote.NAME.mirror` and a `+` in `remote.NAME.push` force a push that does not say so.
    pub(super) fn forced_by_settings(&self, call: &Call<'_>, taken: usize) -> Option<Damage> {
        let operands = call.args.after(taken);
        if self.names_another_repository(call) {
            return None;
        }
        let settings = self.ask_git(&["config", "--get-regexp", r"^remote\..*\.(mirror|push)$"])?;
        let remote = match operands.first() {
            Some(remote) => (*remote).to_owned(),
            None => self.default_remote(&self.ask_git(&["branch", "--show-current"])?),
        };
        let forces = |line: &str| {
            let (key, value) = line.split_once(' ').unwrap_or((line, "true"));
            match key.strip_prefix(&format!("remote.{remote}.")) {
                Some("mirror") => !matches!(value, "false" | "no" | "off" | "0"),
                // A refspec with a colon says all by itself.
                Some("push") => {
                    value.starts_with('+') && !operands.iter().skip(1).any(|it| it.contains(':'))
                }
                _ => false,
            }
        };
        settings.lines().any(forces).then(|| self.pushed(call, taken))
    }

    fn default_remote(&self, branch: &str) -> String {
        let format = "--format=%(push:remotename)";
        let remote = self.ask_git(&["for-each-ref", format, &format!("refs/heads/{branch}")]);
        remote.filter(|remote| !remote.is_empty()).unwrap_or("origin".into())
    }

    fn leased_branches(
        &self,
        call: &Call<'_>,
        refspecs: &[&str],
        current: &str,
        remote: &str,
    ) -> Vec<Leased> {
        let same_name = |name: &str| Leased { source: name.into(), branch: name.into() };
        if call.args.has_any(&["--all", "--branches"]) || refspecs.iter().any(|it| it.contains('*'))
        {
            let format = "--format=%(refname:lstrip=2)";
            let all =
                self.ask_git(&["for-each-ref", "--sort=-committerdate", format, "refs/heads"]);
            return all.unwrap_or_default().lines().take(MOST_BRANCHES).map(same_name).collect();
        }
        if refspecs.is_empty() {
            let pushed = self.ask_git(&["rev-parse", "--symbolic-full-name", "@{push}"]);
            let prefix = format!("refs/remotes/{remote}/");
            let branch = pushed.as_deref().and_then(|name| name.strip_prefix(&prefix));
            return vec![Leased {
                source: "HEAD".into(),
                branch: branch.unwrap_or(current).into(),
            }];
        }
        let of_refspec = |refspec: &&str| match refspec.split_once(':') {
            Some((source, branch)) => {
                Leased { source: source.into(), branch: short_name(branch).into() }
            }
            None if matches!(*refspec, "HEAD" | "@") => same_name(current),
            None => same_name(short_name(refspec)),
        };
        refspecs.iter().map(of_refspec).collect()
    }

    fn drops_unseen_commits(&self, theirs: &str, leased: &Leased, current: &str) -> bool {
        let has_more = |kept: &[&str]| {
            let args = [&["rev-list", "--max-count=1", theirs, "--not"], kept, &["--"]].concat();
            self.ask_git(&args).is_some_and(|commits| !commits.is_empty())
        };
        if theirs.is_empty() || theirs.starts_with('-') || !has_more(&[&leased.source]) {
            return false;
        }
        let is_head = leased.source.starts_with("HEAD") || leased.source.starts_with('@');
        let source_branch = if is_head { current } else { short_name(&leased.source) };
        let mut tips = String::new();
        for branch in [source_branch, &leased.branch] {
            let name = format!("refs/heads/{branch}");
            tips +=
                &self.ask_git(&["rev-list", "-g", REFLOG_DEPTH, &name, "--"]).unwrap_or_default();
            tips.push('\n');
        }
        let kept: Vec<&str> = tips.split_whitespace().chain([leased.source.as_str()]).collect();
        has_more(&kept)
    }

    fn ask_git(&self, args: &[&str]) -> Option<String> {
        Some(self.git(&self.cwd(), args)?.trim_end().to_owned())
    }

    fn commits_of(&self, theirs: &str, kept: &str) -> Stake {
        let revisions = vec![theirs.to_owned(), format!("^{kept}")];
        Stake::Commits { dir: value::to_path(&self.cwd()), revisions }
    }

    /// `None` if a part of the command is not known yet.
    fn push_stake(&self, call: &Call<'_>) -> Option<Stake> {
        let folder = self.cwd();
        if !value::is_exact(&folder) || call.words.iter().any(|word| value::has_hole(word)) {
            return None;
        }
        let mut args = Vec::new();
        let mut words = call.words.iter();
        while let Some(word) = words.next() {
            // The folder has taken `-C` in.
            if word == "-C" {
                words.next();
            } else {
                args.push(value::show(word));
            }
        }
        Some(Stake::Push { dir: value::to_path(&folder), args, is_preceded: self.git_changed })
    }
}

fn short_name(branch: &str) -> &str {
    branch.strip_prefix("refs/heads/").unwrap_or(branch)
}
