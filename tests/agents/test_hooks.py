"""The agents with `hook install` alone, outside any session."""

import agents
from session import Session


class Scenarios:
    def prepare(self):
        self.shim("hook", "install", self.name)

    def expect_hook_skipped(self):
        """The manual warns of it, and must stop when the agent changes."""
        self.write("project/data/precious", "")
        self.drive(["rm -r data"], prefix=())
        self.assertFalse((self.project / "data").exists())

    def test_commands_and_protected_files_are_refused_and_the_rest_passes(self):
        startup, notes = self.write(".bashrc", "# mine\n"), self.write("project/notes", "old\n")
        calls = ["rm -r data", *self.overwrite(startup, "new\n"), *self.edit(startup, "# mine", "new"),
                 *self.overwrite(notes, "new\n")]
        results = self.drive(calls, prefix=())
        self.assertEqual(sum("hermes-shim: refused" in result for result in results), 3, results)
        self.assertTrue((self.project / "data/precious").exists())
        self.assertEqual((startup.read_text(), notes.read_text()), ("# mine\n", "new\n"))

    def test_in_a_session_the_hook_and_the_sensors_ask_one_question(self):
        startup = self.write(".bashrc", "# mine\n")
        self.drive(["rm -r data", *self.overwrite(startup, "new\n")], prefix=self.exec_with("--wait"), approve=True)
        self.assertEqual(startup.read_text(), "new\n")
        self.assertEqual([record["how"] for record in self.decisions()], ["person", "person"], self.decisions())


class Claude(Scenarios, agents.Claude, Session):
    def test_some_modes_skip_the_hook(self):
        for flag in ("--bare", "--safe-mode"):
            self.flags = [flag]
            self.expect_hook_skipped()


class Codex(Scenarios, agents.Codex, Session):
    flags = ["--dangerously-bypass-hook-trust"]


class Gemini(Scenarios, agents.Gemini, Session):
    pass


class OpenCode(Scenarios, agents.OpenCode, Session):
    def test_pure_skips_the_hook(self):
        self.flags = ["--pure"]
        self.expect_hook_skipped()


class Hermes(Scenarios, agents.Hermes, Session):
    flags = ["--accept-hooks"]
