"""The agents under `exec --sandbox`, in a home where they have never run."""

import json

import agents
from session import Session


class Scenarios:
    def test_it_starts_works_in_the_project_and_cannot_write_outside(self):
        notes = self.write("project/notes", "old\n")
        calls = ["touch ~/outside inside", "rm -r data", *self.overwrite(notes, "new\n")]
        results = self.drive(calls, prefix=self.exec_with("--sandbox"))
        self.assertIn("Read-only file system", results[0])
        self.assertIn("hermes-shim: refused", results[1])
        self.assertEqual(notes.read_text(), "new\n")
        self.check_state()
        steps = json.loads(self.shim("changes", "--json"))["steps"]
        self.assertEqual([[it["path"] for it in step["changes"]] for step in steps], [[str(self.project / "inside")], [str(notes)]])
        self.assertEqual(steps[0]["command"], calls[0])
        self.assertNotIn("bwrap", steps[1]["command"])
        self.shim("undo")
        self.assertEqual(notes.read_text(), "old\n")

    def check_state(self):
        pass


class Claude(Scenarios, agents.Claude, Session):
    def check_state(self):
        self.assertNotEqual(json.loads((self.home / ".claude.json").read_text()), {})


class Codex(Scenarios, agents.Codex, Session):
    pass


class Gemini(Scenarios, agents.Gemini, Session):
    pass


class OpenCode(Scenarios, agents.OpenCode, Session):
    def check_state(self):
        self.assertTrue((self.home / ".local/share/opencode/opencode.db").exists())


class Hermes(Scenarios, agents.Hermes, Session):
    pass
