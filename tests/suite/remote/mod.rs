//! Approving from elsewhere: the HTTP API, the web page, chat and the smart mode.

mod api;
mod chats;
mod events;
mod hermes;
mod history;
mod limits;
mod network;
mod page;
mod pairing;
mod review;
mod smart;
mod support;
mod whole;
