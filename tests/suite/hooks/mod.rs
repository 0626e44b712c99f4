//! Agents' pre-tool hooks. The commands in these calls are only judged.

mod calls;
mod files;
mod install;
mod opencode;

const AGENTS: [&str; 6] = ["claude", "codex", "gemini", "cursor", "hermes", "opencode"];
