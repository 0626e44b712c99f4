"""Agents under an editor: `acp_client.mjs`, and the wrapper that VS Code starts Claude Code with."""

import json
from pathlib import Path

import agents
from session import EXEC, Session

CLIENT = str(Path(__file__).with_name("acp_client.mjs"))
TOKEN = "q8Zr2LmW9xT4vB7nK1sD"


class UnderAnEditor:
    def configure(self, url):
        super().configure(url)
        return self.acp_command

    def edit_with(self, answer, calls, approve=False):
        """Returns what the model was told, and what the editor was asked."""
        told = self.drive(calls, prefix=("node", CLIENT, answer, *EXEC), approve=approve)
        return told, json.loads(next(line for line in self.printed.splitlines() if line.startswith('{"writes"')))

    def test_an_overwritten_file_comes_back_and_the_editor_allows_a_command(self):
        notes = self.write("project/notes.md", "uncommitted work\n")
        _, seen = self.edit_with("once", [*self.overwrite(notes, "gone\n"), "rm -r data"])
        self.assertEqual(notes.read_text(), "gone\n")
        self.assertFalse((self.project / "data").exists())
        self.assertEqual(seen["writes"], [str(notes)] * self.writes_through_editor)
        [question] = seen["questions"]
        self.assertIn("rm -r data", question["toolCall"]["title"])
        self.assertEqual([it["optionId"] for it in question["options"]], ["once", "session", "always", "relax", "deny"])
        self.assertEqual(seen["statuses"], ["pending", "completed"])
        self.shim("undo", "--all")
        self.assertEqual(notes.read_text(), "uncommitted work\n")
        self.assertTrue((self.project / "data/precious").exists())

    def test_a_denial_in_the_editor_reaches_the_model(self):
        [told], _ = self.edit_with("deny", ["rm -r data"])
        self.assertIn("The user denied it", told)
        self.assertTrue((self.project / "data/precious").exists())


class Gemini(UnderAnEditor, agents.Gemini, Session):
    acp_command = ["gemini", "--acp"]
    writes_through_editor = True

    def test_a_question_is_withdrawn_when_it_is_answered_elsewhere(self):
        _, seen = self.edit_with("none", ["rm -r data"], approve=True)
        self.assertEqual(seen["withdrawn"], 1)
        self.assertFalse((self.project / "data").exists())

    def test_a_file_is_read_masked_and_edited_without_losing_its_secret(self):
        self.write("project/.env", f"API_TOKEN={TOKEN}\n")
        app = self.write("project/app.py", f"token = '{TOKEN}'\nretries = 1\n")
        told, seen = self.edit_with("deny", self.edit(app, "retries = 1", "retries = 2"))
        self.assertIn(str(app), seen["reads"])
        self.assertIn("[REDACTED:API_TOKEN]", told[0])
        self.assertNotIn(TOKEN, "".join(told))
        self.assertEqual(app.read_text(), f"token = '{TOKEN}'\nretries = 2\n")


class OpenCode(UnderAnEditor, agents.OpenCode, Session):
    acp_command = ["opencode", "acp"]
    writes_through_editor = True

    def prepare(self):
        # It hands the editor only an edit that it has asked about, and then writes the file itself too.
        self.env["OPENCODE_PERMISSION"] = json.dumps({"edit": "ask"})


class Hermes(UnderAnEditor, agents.Hermes, Session):
    acp_command = ["hermes", "acp"]
    writes_through_editor = False


class ClaudeInVsCode(agents.Claude, Session):
    def test_the_wrapper_guards_the_program_that_it_is_given(self):
        wrapper = self.write(".local/bin/claude-guarded", '#!/bin/sh\nexec hermes-shim exec -- "$@"\n')
        wrapper.chmod(0o755)
        notes = self.write("project/notes.md", "uncommitted work\n")
        told = self.drive([*self.overwrite(notes, "gone\n"), "rm -r data"], prefix=(str(wrapper),))
        self.assertIn("hermes-shim: refused", told[-1])
        self.shim("undo", "--all")
        self.assertEqual(notes.read_text(), "uncommitted work\n")
