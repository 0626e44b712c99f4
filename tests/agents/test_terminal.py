"""The agents' terminal interfaces, which keep more state of their own than a single run does."""

import json
import subprocess
import time

import agents
from mock_model import MockModel
from session import EXEC, PATIENCE, Session


class Scenarios:
    settings_changed = ()

    def tmux(self, *args):
        return subprocess.run(["tmux", *args], cwd=self.project, env=self.env, text=True, capture_output=True)

    def screen(self):
        return self.tmux("capture-pane", "-p").stdout

    def wait_until(self, is_done):
        deadline = time.monotonic() + PATIENCE
        while not is_done():
            self.assertLess(time.monotonic(), deadline, self.screen())
            time.sleep(0.3)

    def begin(self):
        """Types what no argument can say."""

    def has_quit(self):
        self.tmux("send-keys", "C-c")
        return self.tmux("has-session").returncode != 0

    def test_only_the_file_tools_work_is_listed(self):
        notes = self.write("project/notes.txt", "an hour of notes\n")
        self.output_of("sh", "-ec", "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm first")
        calls = [self.shell("ls"), *self.overwrite(notes, "new\n")]
        with MockModel(calls) as model:
            self.configure(model.url)
            self.addCleanup(self.tmux, "kill-server")
            self.tmux("new-session", "-d", "-x", "150", "-y", "50", *EXEC, *self.interactive())
            self.begin()
            self.wait_until(lambda: len(model.results) == len(calls) or self.decisions())
            self.assertEqual(self.decisions(), [])
            self.wait_until(self.has_quit)
            model.shutdown()
        steps = json.loads(self.shim("changes", "--json"))["steps"]
        listed = [change["path"] for step in steps for change in step["changes"]]
        # An agent may save its settings several times, in one step or in more.
        self.assertEqual(set(listed[:-1]), {str(self.home / name) for name in self.settings_changed})
        self.assertEqual(listed[-1], str(notes))
        self.shim("undo")
        self.assertEqual((notes.read_text(), self.decisions()), ("an hour of notes\n", []))


class Claude(Scenarios, agents.Claude, Session):
    def interactive(self):
        self.write(".claude/settings.json", '{"skipDangerousModePermissionPrompt": true}')
        self.write(".claude.json", json.dumps({
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["none"], "rejected": []},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }))
        return "claude", "--dangerously-skip-permissions", "go"


class Codex(Scenarios, agents.CodexInItsSandbox, Session):
    # It keeps the answer that `begin` gives.
    settings_changed = [".codex/config.toml"]

    def interactive(self):
        with open(self.home / ".codex/config.toml", "a") as config:
            config.write(f'\nprojects."{self.project}".trust_level = "trusted"\n')
        return "codex", "go"

    def begin(self):
        self.wait_until(lambda: "Use existing model" in self.screen())
        self.tmux("send-keys", "Down", "Enter")


class Gemini(Scenarios, agents.Gemini, Session):
    def interactive(self):
        return "gemini", "--yolo", "--prompt-interactive", "go"


class OpenCode(Scenarios, agents.OpenCode, Session):
    def interactive(self):
        return "opencode", "--prompt", "go"


class Hermes(Scenarios, agents.Hermes, Session):
    def interactive(self):
        return "hermes", "chat", "--yolo", "-t", "terminal,file"

    def begin(self):
        self.wait_until(lambda: "❯" in self.screen())
        self.tmux("send-keys", "go", "Enter")
