//! Stand-ins for Slack, Discord and WhatsApp, which enforce their documented limits.

pub mod discord;
pub mod slack;
mod sockets;
pub mod whatsapp;

use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;

use crate::harness::{Bench, wait_for};
use crate::remote::support::{Call, Mock, Serve};

pub trait Service: Sized {
    const NAME: &str;
    const OWNER: &str;
    const OTHER: &str;
    /// The variable of the token with which messages are sent.
    const TOKEN: &str;

    fn start() -> Self;
    fn chats(&self) -> &Chats;
    /// What `serve` needs to use this stand-in: a variable, its key in `shim.yaml`, and a value.
    fn settings(&self) -> Vec<(&'static str, &'static str, String)>;
    fn await_connection(&self, serve: &Serve);
    fn send(&self, user: &str, text: &str, reply_to: Option<&Post>);
    fn send_in_group(&self, user: &str, text: &str);
    fn press_data(&self, user: &str, data: &str);
    /// Delivers the last message or press once more.
    fn repeat(&self);
    /// Answers the next message with the platform's rate limit.
    fn limit_rate(&self, seconds: u64);

    fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.envs(self.settings().into_iter().map(|(name, _, value)| (name, value)))
    }

    fn command(&self, bench: &Bench, allowed: &str) -> Command {
        let mut command = Serve::command(bench, "127.0.0.1:0");
        self.configure(&mut command).env(Self::NAME.to_uppercase() + "_ALLOWED_USERS", allowed);
        command
    }

    fn serve(&self, command: &mut Command) -> Serve {
        let serve = Serve::from(command);
        self.await_connection(&serve);
        serve
    }

    /// A `serve` that is connected, and admits [`Self::OWNER`].
    fn running() -> (Bench, Self, Serve) {
        let bench = Bench::new();
        let service = Self::start();
        let serve = service.serve(&mut service.command(&bench, Self::OWNER));
        (bench, service, serve)
    }

    fn write(&self, user: &str, text: &str) {
        self.send(user, text, None);
    }

    fn press(&self, user: &str, post: &Post, label: &str) {
        let button = post.buttons.iter().find(|(own, _)| own == label);
        self.press_data(user, &button.unwrap_or_else(|| panic!("no {label} in {post:?}")).1);
    }

    /// Waits for the user's next message that holds `part`, and passes over those before it.
    #[track_caller]
    fn told(&self, user: &str, part: &str) -> Post {
        wait_for(part, || {
            let mut record = self.chats().lock();
            let from = record.taken.get(user).copied().unwrap_or_default();
            let is_it = |post: &Post| post.user == user && post.text.contains(part);
            let at = from + record.posts[from..].iter().position(is_it)?;
            record.taken.insert(user.to_owned(), at + 1);
            Some(record.posts[at].clone())
        })
    }

    #[track_caller]
    fn prompt(&self) -> Post {
        self.told(Self::OWNER, "Approval needed")
    }

    /// Waits for an edit of `post`, or a reply to it, that holds `part`.
    #[track_caller]
    fn updated(&self, post: &Post, part: &str) -> Post {
        let is_it = |it: &&Post| it.updates.as_ref() == Some(&post.id) && it.text.contains(part);
        wait_for(part, || self.chats().lock().posts.iter().find(is_it).cloned())
    }

    fn count(&self, user: &str, part: &str) -> usize {
        let is_it = |post: &&Post| post.user == user && post.text.contains(part);
        self.chats().lock().posts.iter().filter(is_it).count()
    }
}

/// A message or an edit from the bot.
#[derive(Clone, Debug, Default)]
pub struct Post {
    pub id: String,
    pub user: String,
    /// The message that this one edits or quotes.
    pub updates: Option<String>,
    pub text: String,
    /// The first code block, as the platform would find it.
    pub block: String,
    /// Each one's label and data.
    pub buttons: Vec<(String, String)>,
    pub body: Value,
}

pub type Reply = ((u16, String), String);

#[derive(Clone, Default)]
pub struct Chats(Arc<Mutex<Record>>);

#[derive(Default)]
pub struct Record {
    pub posts: Vec<Post>,
    taken: HashMap<String, usize>,
    /// Each answers one call whose route holds its text.
    pub faults: Vec<(&'static str, Reply)>,
}

impl Chats {
    pub fn lock(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap()
    }

    fn api(&self, respond: impl Fn(&Call) -> (u16, Value) + Send + Sync + 'static) -> Mock {
        let chats = self.clone();
        Mock::start_with_headers(move |call| {
            let is_it = |(part, _): &mut (&str, _)| call.route().contains(*part);
            let fault = chats.lock().faults.extract_if(.., is_it).next();
            fault.map_or_else(|| reply(respond(call), ""), |(_, reply)| reply)
        })
    }
}

pub fn reply((status, body): (u16, Value), headers: &str) -> Reply {
    ((status, body.to_string()), headers.to_owned())
}

pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn first_block(markup: &str) -> String {
    markup.split("```").nth(1).unwrap_or_default().trim().replace('\u{200b}', "")
}
