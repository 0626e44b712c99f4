//! Which endpoint Hermes Agent would ask, by its settings.

use super::plans;
use super::providers::{self, Provider, SELF_HOSTED, same_server};
use crate::base::paths::Paths;
use crate::config::inherit::HermesFile;
use crate::config::yaml::Node;
use crate::config::{Origin, dotenv};

/// A value, and where it was set.
pub type Found = (String, Origin);

#[derive(Clone)]
pub struct Endpoint {
    pub url: Found,
    pub key: Option<Found>,
    pub model: Option<Found>,
}

pub struct Hermes<'a> {
    /// Best first.
    pub files: &'a [HermesFile],
    pub paths: &'a Paths,
}

impl Hermes<'_> {
    /// The endpoint of `auxiliary.approval`, or why there is none that we can ask.
    pub fn approver(&self) -> Result<Endpoint, String> {
        let setting = |name: &str| self.get(&[&format!("auxiliary.approval.{name}")]);
        self.check_expands(&["auxiliary.approval.base_url"])?;
        let provider = setting("provider").filter(|(name, _)| !is_automatic(name));
        let mut endpoint = match (setting("base_url"), &provider) {
            (Some(url), _) => {
                let known = provider.and_then(|(name, _)| providers::named(&name.to_lowercase()));
                let key = known.and_then(|known| self.key_of(known, &url.1));
                self.completed(Endpoint { url, key, model: None })
            }
            (None, Some(provider)) => self.provider(provider)?,
            // Here Hermes passes over a key of this section, which may be anybody's.
            (None, None) => return self.main(),
        };
        let own_key = setting("api_key")
            .or_else(|| self.variable(setting("key_env").or_else(|| setting("api_key_env"))));
        endpoint.key = own_key.or(endpoint.key);
        speaks_chat(endpoint, setting("api_mode"))
    }

    /// The endpoint of the provider so named: as the main model uses it, if it does.
    pub fn provider(&self, (name, origin): &Found) -> Result<Endpoint, String> {
        let name = name.to_lowercase();
        let is_main = self.main_provider().is_some_and(|(main, _)| {
            let known = |name: &str| providers::named(name).map(|known| known.url);
            main == name || known(&main).is_some() && known(&main) == known(&name)
        });
        match is_main || name == "main" {
            true => self.main(),
            false => self.named(&name, origin, None).map(|endpoint| self.completed(endpoint)),
        }
    }

    fn main_provider(&self) -> Option<Found> {
        let (name, origin) = self.get(&["model.provider", "provider"])?;
        (!is_automatic(&name)).then(|| (name.to_lowercase(), origin))
    }

    fn main(&self) -> Result<Endpoint, String> {
        const URL: [&str; 4] = ["model.base_url", "base_url", "api_base", "model.api_base"];
        self.check_expands(&URL)?;
        let url = self.get(&URL);
        let model = self.get(&["model", "model.default", "model.model", "model.name"]);
        let mut endpoint = match (self.main_provider(), url.clone(), &model) {
            (Some((name, origin)), url, _) => self.named(&name, &origin, url)?,
            (None, Some(url), _) => self.at(url),
            (None, None, Some((_, origin))) if self.var("OPENROUTER_API_KEY").is_some() => {
                self.named("openrouter", origin, None)?
            }
            (None, None, _) => return Err("Hermes's settings name no provider or URL".into()),
        };
        let key = self.get(&["model.api_key", "model.api"]);
        let key = key.or_else(|| self.variable(self.get(&["model.key_env", "model.api_key_env"])));
        // That key belongs to the URL beside it, which may be left over from another provider.
        let is_for_it = url.is_some_and(|(url, _)| same_server(&url, &endpoint.url.0));
        endpoint.key = key.filter(|_| is_for_it).or(endpoint.key);
        endpoint.model = model.or(endpoint.model);
        speaks_chat(endpoint, self.get(&["model.api_mode"]))
    }

    /// `url` is the one that the settings give beside the name.
    fn named(&self, name: &str, origin: &Origin, url: Option<Found>) -> Result<Endpoint, String> {
        let from_variable = |name| Some((self.var(name)?, origin.clone()));
        let listed = self.listed(name.strip_prefix("custom:").unwrap_or(name));
        // The user's own entry outranks an alias, and a provider for which there is no key.
        let comes_first = |known: &&Provider| {
            listed.is_none() || known.names[0] == name && self.key_of(known, origin).is_some()
        };
        if let Some(known) = providers::named(name).filter(comes_first) {
            return Ok(self.built_in(known, origin, url));
        }
        if let Some(listed) = listed {
            return listed;
        }
        if !SELF_HOSTED.contains(&name) && !name.starts_with("custom:") {
            return Err(format!(
                "the provider `{name}` is unknown, or needs a login or a protocol of its own"
            ));
        }
        if let Some(url) = from_variable("CUSTOM_BASE_URL").or(url) {
            return Ok(self.at(url));
        }
        let url = from_variable("OPENAI_BASE_URL");
        let url = url.ok_or_else(|| format!("the provider `{name}` has no base_url"))?;
        Ok(Endpoint { url, key: from_variable("OPENAI_API_KEY"), model: None })
    }

    fn built_in(&self, provider: &Provider, origin: &Origin, url: Option<Found>) -> Endpoint {
        let key = self.key_of(provider, origin);
        // A URL that is another provider's is left over, and must not get this one's key.
        let is_left_over = |url: &str| match providers::serving(url) {
            Some(other) if other.url == url.trim_end_matches('/') => other.url != provider.url,
            Some(_) => !provider.is_at(url),
            None => false,
        };
        let written =
            url.filter(|(url, _)| provider.names[0] != "openrouter" && !is_left_over(url));
        let is_usual =
            written.as_ref().is_none_or(|(url, _)| url.trim_end_matches('/') == provider.url);
        let of_plan = || {
            let (key, _) = key.as_ref().filter(|_| is_usual)?;
            plans::url_for_key(provider, key, self.paths).map(str::to_owned)
        };
        let chosen = provider.url_variable.and_then(|name| self.var(name)).or_else(of_plan);
        let url = chosen.map(|url| (url, origin.clone())).or(written);
        Endpoint {
            url: url.unwrap_or_else(|| (provider.url.into(), origin.clone())),
            key,
            model: None,
        }
    }

    /// The entry so named under `providers` or `custom_providers`.
    fn listed(&self, name: &str) -> Option<Result<Endpoint, String>> {
        let is_named = |node: &Node| {
            node.text().is_some_and(|text| {
                text.trim().to_lowercase().replace(' ', "-") == name.replace(' ', "-")
            })
        };
        self.files.iter().find_map(|file| {
            let keyed = file.root.get("providers").map_or(&[][..], Node::pairs).iter();
            let plain = file.root.get("custom_providers").map_or(&[][..], Node::items).iter();
            let (_, entry) = (keyed.map(|(key, entry)| (Some(key), entry)))
                .chain(plain.map(|entry| (None, entry)))
                .find(|(key, entry)| key.iter().copied().chain(entry.get("name")).any(is_named))?;
            let get = |names: &[&str]| self.first(file, entry, names);
            let url = get(&["api", "url", "base_url"])?;
            let key = self.variable(get(&["key_env", "api_key_env"])).or_else(|| get(&["api_key"]));
            let key = key.or_else(|| self.at(url.clone()).key);
            let endpoint = Endpoint { url, key, model: get(&["default_model", "model"]) };
            Some(speaks_chat(endpoint, get(&["api_mode", "transport"])))
        })
    }

    /// With the key of the provider whose server that is, if any.
    fn at(&self, url: Found) -> Endpoint {
        let key = providers::serving(&url.0).and_then(|known| self.key_of(known, &url.1));
        Endpoint { url, key, model: None }
    }

    /// With what it lacks taken from the main model, if that is on the same server.
    pub fn completed(&self, mut endpoint: Endpoint) -> Endpoint {
        if let Some(main) =
            self.main().ok().filter(|main| same_server(&main.url.0, &endpoint.url.0))
        {
            endpoint.key = endpoint.key.or(main.key);
            endpoint.model = endpoint.model.or(main.model);
        }
        endpoint.key = endpoint.key.or_else(|| self.at(endpoint.url.clone()).key);
        endpoint
    }

    fn key_of(&self, provider: &Provider, origin: &Origin) -> Option<Found> {
        Some((provider.key_variables.iter().find_map(|name| self.var(name))?, origin.clone()))
    }

    fn var(&self, name: &str) -> Option<String> {
        dotenv::hermes_var(self.paths, name)
    }

    /// The value of the variable that a setting names.
    fn variable(&self, name: Option<Found>) -> Option<Found> {
        name.and_then(|(name, origin)| Some((self.var(&name)?, origin)))
    }

    pub fn get(&self, paths: &[&str]) -> Option<Found> {
        self.files.iter().find_map(|file| self.first(file, &file.root, paths))
    }

    pub fn is_written(&self, path: &str) -> bool {
        self.written(path).is_some()
    }

    fn written(&self, path: &str) -> Option<&str> {
        self.files.iter().find_map(|file| file.root.get(path)?.text()).filter(|it| !it.is_empty())
    }

    /// Without this a URL whose variable is unset would pass for none, and another be asked.
    fn check_expands(&self, paths: &[&str]) -> Result<(), String> {
        let unset = |path| dotenv::expand(self.written(path)?, |name| self.var(name)).1;
        let name = paths.iter().copied().find_map(unset);
        name.map_or(Ok(()), |name| Err(format!("Hermes's base_url names {name}, which is unset")))
    }

    /// Hermes writes an empty string for what is unset.
    fn first(&self, file: &HermesFile, section: &Node, paths: &[&str]) -> Option<Found> {
        paths.iter().find_map(|path| {
            let node = section.get(path)?;
            let (text, unset) = dotenv::expand(node.text()?.trim(), |name| self.var(name));
            (unset.is_none() && !text.is_empty()).then(|| (text, file.origin(node)))
        })
    }
}

pub fn is_automatic(name: &str) -> bool {
    name.eq_ignore_ascii_case("auto")
}

/// The providers in the table serve chat completions whichever API Hermes prefers there.
fn speaks_chat(endpoint: Endpoint, mode: Option<Found>) -> Result<Endpoint, String> {
    let url = endpoint.url.0.trim_end_matches('/').trim_end_matches("/v1");
    let is_anthropic = url.ends_with("/anthropic") || url.ends_with("//api.anthropic.com");
    let mode = mode.map(|(mode, _)| mode).filter(|_| providers::serving(url).is_none());
    match mode.as_deref().or(is_anthropic.then_some("anthropic_messages")) {
        None | Some("chat_completions" | "openai_chat") => Ok(endpoint),
        Some(mode) => Err(format!("Hermes's endpoint speaks {mode}, not chat completions")),
    }
}
