//! A platform's settings: from the environment, then Hermes's `.env`, then `shim.yaml`.

use anyhow::{Context, ensure};

use super::platform::{Kind, Platform};
use crate::base::dotenv;
use crate::base::http_client::Client;
use crate::base::paths::Paths;
use crate::config::{ChatBot, Chats, Secret};

pub struct Setup<'a> {
    pub paths: &'a Paths,
    pub saved: &'a Chats,
}

impl Setup<'_> {
    /// `name` is what follows `HERMES_SHIM_` in the variable's.
    pub fn text(&self, name: &str, saved: Option<&str>) -> Option<String> {
        let given = dotenv::var(self.paths, &format!("HERMES_SHIM_{name}"));
        Some(given.as_deref().or(saved)?.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// Settings that are of use only together. `None` if none is set.
    pub fn together<const N: usize>(
        &self,
        settings: [(&str, Option<&str>); N],
    ) -> anyhow::Result<Option<[String; N]>> {
        let values = settings.map(|(name, saved)| self.text(name, saved));
        let named = || settings.iter().map(|(name, _)| format!("HERMES_SHIM_{name}")).zip(&values);
        let Some((given, _)) = named().find(|(_, value)| value.is_some()) else { return Ok(None) };
        let missing: Vec<String> =
            named().filter(|(_, value)| value.is_none()).map(|(name, _)| name).collect();
        ensure!(
            missing.is_empty(),
            "{given}, or its key in shim.yaml, is of no use alone; also set {}",
            missing.join(", ")
        );
        Ok(Some(values.map(Option::unwrap_or_default)))
    }

    pub fn base_url(&self, name: &str, bot: &ChatBot) -> String {
        self.text(name, Some(&bot.base_url)).unwrap_or_default()
    }

    pub fn client(&self, name: &str, bot: &ChatBot) -> anyhow::Result<Client> {
        Client::new(&self.base_url(name, bot))
            .with_context(|| format!("cannot use the base URL in HERMES_SHIM_{name} or shim.yaml"))
    }

    /// A warning, if Hermes Agent runs the same bot.
    pub fn shared_bot(&self, kind: &Kind, platform: &dyn Platform) -> Option<String> {
        let theirs = dotenv::var(self.paths, kind.hermes_variable)?;
        (theirs.trim() == platform.identity()).then(|| {
            format!(
                "{} gives Hermes Agent this same bot, so your answers may go to the agent; \
                 give hermes-shim one of its own",
                kind.hermes_variable
            )
        })
    }
}

pub fn exposed(secret: &Option<Secret>) -> Option<&str> {
    secret.as_ref().map(Secret::expose)
}

/// Whether a token can stand in a header or a URL as it is.
pub fn is_token(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":._-".contains(&byte))
}
