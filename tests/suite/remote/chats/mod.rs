//! Approving in a chat, against stand-ins on loopback.

mod discord;
mod every;
mod services;
mod slack;
mod telegram;
mod together;
mod whatsapp;
