//! The shell integration, typed into real shells.

mod agents;
mod any;
mod particular;

use crate::harness::{Bench, Tmux};

#[derive(Clone, Copy, PartialEq)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Shell {
    fn name(self) -> &'static str {
        self.pick("bash", "zsh", "fish")
    }

    fn pick<'a>(self, bash: &'a str, zsh: &'a str, fish: &'a str) -> &'a str {
        [bash, zsh, fish][self as usize]
    }

    fn load_line(self, binary: &str) -> String {
        match self {
            Self::Fish => format!("{binary} init fish | source"),
            _ => format!("eval \"$({binary} init {})\"", self.name()),
        }
    }

    /// Writes the start-up file: the prompt, the integration, then `more`.
    fn configure(self, bench: &Bench, more: &str) {
        let prompt = self.pick(
            "PS1='ready: ' PS2='more: '",
            "PS1='ready: ' PS2='more: '; bindkey -e",
            "function fish_prompt; echo 'ready: '; end; set fish_greeting; set fish_autosuggestion_enabled 0",
        );
        let file = self.pick("~/.bashrc", "~/.zshrc", "~/.config/fish/config.fish");
        bench.write(file, format!("{prompt}\n{}\n{more}\n", self.load_line("hermes-shim")));
        // Or fish would start a job to make completions from every manual page.
        for folder in ["~/.local/share", "~/.cache"] {
            bench.write(&format!("{folder}/fish/generated_completions/none"), "");
        }
        // Or Ubuntu's zsh would index its completions.
        bench.write("~/.zshenv", "unsetopt global_rcs\n");
    }

    fn start<'a>(self, bench: &'a Bench, more: &str) -> Tmux<'a> {
        self.configure(bench, more);
        Tmux::start(bench, &[self.name()])
    }
}

/// Waits for the shell, and proves that it runs commands and has finished the earlier ones.
#[track_caller]
fn expect_working(tmux: &Tmux<'_>) {
    tmux.run("clear; printf '%s-%s\\n' still working");
    tmux.wait_for("still-working");
}
