//! The settings of the chat platforms.

use super::{Config, DmBehavior, Origin, Secret};

/// What every platform has.
#[derive(Clone, Debug)]
pub struct ChatBot {
    /// Our own bot's, never Hermes's: two programs cannot share one bot's messages.
    pub token: Option<Secret>,
    pub base_url: String,
    pub unauthorized_dm: DmBehavior,
}

#[derive(Clone, Debug)]
pub struct Chats {
    pub telegram: ChatBot,
    pub slack: ChatBot,
    pub slack_app_token: Option<Secret>,
    pub discord: ChatBot,
    pub whatsapp: ChatBot,
    pub whatsapp_phone_number_id: Option<String>,
    pub whatsapp_app_secret: Option<Secret>,
    pub whatsapp_verify_token: Option<Secret>,
    pub whatsapp_listen: String,
}

impl Default for Chats {
    fn default() -> Self {
        let at = |base_url: &str| ChatBot {
            token: None,
            base_url: base_url.into(),
            unauthorized_dm: DmBehavior::Pair,
        };
        Self {
            telegram: at("https://api.telegram.org"),
            slack: at("https://slack.com/api"),
            slack_app_token: None,
            discord: at("https://discord.com/api/v10"),
            whatsapp: at("https://graph.facebook.com/v26.0"),
            whatsapp_phone_number_id: None,
            whatsapp_app_secret: None,
            whatsapp_verify_token: None,
            whatsapp_listen: "127.0.0.1:8648".into(),
        }
    }
}

impl Config {
    /// A platform's own `unauthorized_dm_behavior` outranks the general one, unless only the
    /// general one is in our file.
    pub(super) fn spread_dm_behavior(&mut self) {
        let rank = |origin: &Origin| match origin {
            Origin::Own { .. } => 2,
            Origin::Default => 0,
            _ => 1,
        };
        let general = self.origin("unauthorized_dm_behavior").clone();
        for (key, bot) in [
            ("telegram.unauthorized_dm_behavior", &mut self.chats.telegram),
            ("slack.unauthorized_dm_behavior", &mut self.chats.slack),
            ("discord.unauthorized_dm_behavior", &mut self.chats.discord),
            ("whatsapp.unauthorized_dm_behavior", &mut self.chats.whatsapp),
        ] {
            let own = self.origins.iter().find(|(name, _)| *name == key);
            if rank(&general) > own.map_or(0, |(_, origin)| rank(origin)) {
                bot.unauthorized_dm = self.unauthorized_dm;
                self.origins.insert(0, (key, general.clone()));
            }
        }
    }
}
