//! What a command contacts, and what it sends there.

use crate::eval::{Call, Damage, Eval, Origin};
use crate::net;
use crate::value;

/// Stands for a hole in a URL. A host with it is left for the exec.
const UNRESOLVED: &str = "unresolved-value";

impl Eval<'_> {
    pub fn apply_network(&mut self, call: &Call<'_>) {
        let urls = call.select(|entry| &entry.urls);
        let hosts = call.select(|entry| &entry.hosts);
        let sends = call.entries.iter().any(|(entry, _)| !entry.sends.is_empty());
        if urls.is_empty() && hosts.is_empty() && !sends {
            return;
        }
        for url in &urls {
            self.contact(url, false);
        }
        for host in &hosts {
            self.contact(host, true);
        }
        for file in call.select(|entry| &entry.sends) {
            // No shell expands the `~` of `name=@~/file`, but it shows what was meant.
            let meant = self.tilde(file).map_or(file.to_owned(), |(home, rest)| home + rest);
            let contents = self.contents_or_input(&meant, call.stdin);
            self.send(&contents);
        }
        if call.entries.iter().any(|(entry, _)| !entry.posts.is_empty()) {
            self.send_tokens(call, &hosts);
        }
        let login = call.args.value("--user").or(call.args.value("--oauth2-bearer"));
        let is_sent = |word: &&String| !is_authentication(word) && login != Some(word);
        for word in call.words.iter().filter(is_sent) {
            self.send(word);
        }
    }

    /// Judges tokens that a request carries as its data, or in the URL after the host.
    fn send_tokens(&mut self, call: &Call<'_>, addresses: &[&str]) {
        let files = call.select(|entry| &entry.sends);
        let input = files.contains(&"-").then_some(call.stdin);
        let paths = addresses.iter().filter_map(|url| url.rsplit('@').next());
        let data = call.select(|entry| &entry.posts).into_iter().chain(paths).chain(input);
        let tokens =
            data.flat_map(|text| self.origins_in(text)).filter_map(|origin| match origin {
                Origin::Token(name) => Some(name.clone()),
                _ => None,
            });
        let tokens: Vec<String> = tokens.take(16).collect();
        let hosts = |url: &&str| net::hosts(&value::export(url, UNRESOLVED), true);
        if !tokens.is_empty() && addresses.iter().flat_map(hosts).any(|host| host.is_outside()) {
            self.report_unseen("remote.upload-credentials", Damage::named(tokens));
        }
    }

    pub fn contact(&mut self, address: &str, bare: bool) {
        for host in net::hosts(&value::export(address, UNRESOLVED), bare) {
            let name = host.to_string();
            if name.contains(UNRESOLVED) {
                continue;
            }
            let resolve =
                |name: &str| self.budget.look(10_000).then(|| self.world.resolve_host(name))?;
            for concern in net::concerns(&host, &self.judge.policy().urls, &resolve) {
                self.report(concern.rule(), Damage::named([name.as_str()]));
            }
            self.contacted = Some(name);
        }
    }

    /// Judges bash's `/dev/tcp/HOST/PORT`.
    pub fn contact_socket(&mut self, path: &str) {
        if let Some(host) = path.split('/').nth(3) {
            self.within(|setting| setting.sensed = false, |eval| eval.contact(host, true));
        }
    }

    /// Judges data that leaves the machine.
    pub fn send(&mut self, data: &str) {
        if data.contains(value::SHELL) {
            self.report_unseen("remote.reverse-shell", Damage::named(self.contacted.clone()));
        }
        let secrets = self.origins_in(data).filter_map(|origin| match origin {
            Origin::Secret(path) => Some(path.clone()),
            _ => None,
        });
        let secrets: Vec<String> = secrets.take(16).collect();
        if !secrets.is_empty() {
            self.report_unseen("remote.upload-credentials", Damage::named(secrets));
        }
    }

    /// What `env` prints.
    pub(super) fn environment_dump(&mut self) -> String {
        self.hole(Origin::Secret("the environment".to_owned()))
    }
}

/// A token in a header is what the credential is for.
fn is_authentication(word: &str) -> bool {
    let header = word.split_once(": ").map(|(name, _)| name.to_ascii_lowercase());
    header.is_some_and(|name| ["auth", "key", "token"].iter().any(|word| name.contains(word)))
}
