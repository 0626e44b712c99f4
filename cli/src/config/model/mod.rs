//! The model that smart mode asks: the one in `shim.yaml`, or else the one that Hermes would ask.
//!
//! A key goes only to the server that it was set for.

mod hermes;
mod plans;
mod providers;

use anyhow::{Context, bail};

use super::inherit::HermesFile;
use super::{Config, Mode, Origin, Secret, SmartModel, dotenv};
use crate::base::http_client::Client;
use crate::base::paths::Paths;
use hermes::{Endpoint, Found, Hermes, is_automatic};

const URL: &str = "auxiliary.approval.base_url";
const MODEL: &str = "auxiliary.approval.model";
const KEY: &str = "auxiliary.approval.api_key";
const KEY_VARIABLE: &str = "auxiliary.approval.key_env";
const PROVIDER: &str = "auxiliary.approval.provider";

impl SmartModel {
    /// A client for the endpoint, with the model's name, or why smart mode cannot work.
    pub fn connect(&self, paths: &Paths) -> anyhow::Result<(Client, &str)> {
        let (Some(url), Some(model), None) = (&self.base_url, &self.model, &self.obstacle) else {
            let why = self.obstacle.as_deref().unwrap_or("no model is named");
            bail!("{why}; set auxiliary.approval.base_url, .model and .api_key in shim.yaml");
        };
        Ok((Client::with_paths(url, paths).with_context(|| format!("cannot use {URL}"))?, model))
    }
}

impl Config {
    /// Why smart mode cannot work, if that is the mode.
    pub fn smart_warning(&self, mode: Mode, paths: &Paths) -> Option<String> {
        let why = (mode == Mode::Smart).then(|| self.smart.connect(paths).err())??;
        Some(format!("smart mode leaves every request to a person: {why:#}"))
    }
}

/// Completes what `shim.yaml` says of the model.
pub fn settle(config: &mut Config, files: &[HermesFile], paths: &Paths) {
    let hermes = Hermes { files, paths };
    let mut endpoint = match choose(config, &hermes) {
        Ok(endpoint) => endpoint,
        Err(why) => return config.smart.obstacle = Some(why),
    };
    // Providers' pages often show the whole address.
    if let Some(base) = endpoint.url.0.trim_end_matches('/').strip_suffix("/chat/completions") {
        endpoint.url.0 = base.to_owned();
    }
    endpoint.url.0 = plans::for_chat(endpoint.url.0);
    let needs_key = endpoint.url.0.starts_with("https:") && endpoint.key.is_none();
    if let Some(known) = providers::serving(&endpoint.url.0).filter(|_| needs_key) {
        let name = known.names[0];
        let variable = known.key_variables[0];
        config.smart.obstacle = Some(format!("there is no key for {name}, such as {variable}"));
    }
    if let (Some(known), Some((model, _))) = (providers::serving(&endpoint.url.0), &endpoint.model)
        && !known.serves_chat_with(model)
    {
        let name = known.names[0];
        config.smart.obstacle = Some(format!("{name} does not serve {model} by chat completions"));
    }
    let mut take = |name, found: Option<Found>| {
        config.origins.retain(|(other, _)| *other != name);
        let (value, origin) = found?;
        config.origins.push((name, origin));
        Some(value)
    };
    let url = take(URL, Some(endpoint.url));
    let model = take(MODEL, endpoint.model);
    config.smart.api_key = take(KEY, endpoint.key).map(Secret::new);
    (config.smart.base_url, config.smart.model) = (url, model);
}

fn choose(config: &Config, hermes: &Hermes<'_>) -> Result<Endpoint, String> {
    let smart = &config.smart;
    // The URL names a variable that is unset. Commands must not go to another server instead.
    smart.obstacle.clone().map_or(Ok(()), Err)?;
    let own = |name, value: Option<&str>| match config.origin(name) {
        origin @ Origin::Own { .. } => Some((value?.to_owned(), origin.clone())),
        _ => None,
    };
    let is_chosen = |(name, _): &Found| !is_automatic(name);
    let mut key = own(KEY, smart.api_key.as_ref().map(Secret::expose));
    if let (None, Some((name, origin))) = (&key, own(KEY_VARIABLE, smart.key_env.as_deref())) {
        let value = dotenv::var(hermes.paths, &name);
        key = Some((
            value.ok_or(format!("the variable {name}, which key_env names, is unset"))?,
            origin,
        ));
    }
    let provider = own(PROVIDER, smart.provider.as_deref()).filter(is_chosen);
    let their_model = hermes.get(&[MODEL]).filter(is_chosen);
    let endpoint = match (own(URL, smart.base_url.as_deref()), provider) {
        (Some(url), _) => {
            let theirs =
                hermes.approver().ok().filter(|it| providers::same_server(&it.url.0, &url.0));
            // A key that Hermes's file ties to nobody can only be meant for our endpoint.
            let untied = hermes
                .get(&[KEY])
                .filter(|_| !hermes.is_written(PROVIDER) && !hermes.is_written(URL));
            let (key, model) = theirs.map_or((None, None), |theirs| (theirs.key, theirs.model));
            hermes.completed(Endpoint { url, key: untied.or(key), model })
        }
        (None, Some(provider)) => hermes.provider(&provider)?,
        _ if key.is_some() && hermes.get(&[URL]).is_none() => {
            return Err("the key in shim.yaml is for no named endpoint".into());
        }
        _ => hermes.approver()?,
    };
    let model = own(MODEL, smart.model.as_deref()).filter(is_chosen).or(their_model);
    Ok(Endpoint { url: endpoint.url, key: key.or(endpoint.key), model: model.or(endpoint.model) })
}

#[cfg(test)]
mod tests;
