//! `exec` between an editor and an agent that speak the Agent Client Protocol. The test is the editor.

mod editor;
mod files;
mod questions;
mod streams;
mod terminals;
mod writes;
