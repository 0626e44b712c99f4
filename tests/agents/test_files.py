"""The agents' own file tools under `exec`, with its default flags."""

import json

import agents
from fence import HOME
from session import Session


class Scenarios:
    def steps(self):
        """Each step's changes, as (path from the home folder, kind, saved)."""
        steps = json.loads(self.shim("changes", "--json"))["steps"]
        short = lambda path: path.removeprefix(f"{self.home}/")
        return [sorted((short(it["path"]), it["kind"], it["saved"]) for it in step["changes"]) for step in steps]

    def test_an_overwrite_is_a_step_of_its_own_and_comes_back(self):
        notes = self.write("project/notes.txt", "an hour of notes\n")
        self.drive(["echo 1 >before", *self.overwrite(notes, "new\n"), "echo 2 >after"])
        self.assertEqual(notes.read_text(), "new\n")
        self.assertEqual(self.steps(), [[("project/before", "created", True)], [("project/notes.txt", "changed", True)],
                                        [("project/after", "created", True)]])
        self.shim("undo")
        self.shim("undo")
        self.assertEqual(notes.read_text(), "an hour of notes\n")
        self.assertEqual(sorted(it.name for it in self.project.iterdir()), ["before", "data", "notes.txt"])
        self.assertEqual(self.decisions(), [])

    def test_an_edit_and_a_new_file_in_a_new_folder_are_undone(self):
        notes, new = self.write("project/notes.txt", "first\nsecond\n"), self.project / "src/new.txt"
        self.drive([*self.edit(notes, "second", "2nd"), self.overwrite(new, "new\n")[-1]])
        self.assertEqual((notes.read_text(), new.read_text()), ("first\n2nd\n", "new\n"))
        self.shim("undo", "--all")
        self.assertEqual(notes.read_text(), "first\nsecond\n")
        self.assertEqual(sorted(it.name for it in self.project.iterdir()), ["data", "notes.txt"])

    def test_a_start_up_file_is_refused_under_its_real_name(self):
        startup = self.write(".bashrc", "# mine\n")
        result = self.drive(self.overwrite(startup, "new\n"))[-1]
        self.assertEqual(startup.read_text(), "# mine\n")
        self.assertRegex(result, "hermes-shim: |(?i:permission denied|failed to write)")
        self.assertEqual([it.name for it in self.home.iterdir() if "tmp" in it.name], [])
        self.check_refusals(startup)

    def check_refusals(self, path):
        self.assertEqual({(it["allowed"], *finding["targets"]) for it in self.decisions() for finding in it["findings"]},
                         {(False, str(path))})
        self.assertNotRegex(" ".join(it["command"] for it in self.decisions()), r"/proc/|\.tmp\b|-tmp\b")

    def test_an_approved_start_up_file_asks_once_and_comes_back(self):
        startup = self.write(".bashrc", "# mine\n")
        self.drive(self.overwrite(startup, "new\n"), prefix=self.exec_with("--wait"), approve=True)
        self.assertEqual((startup.read_text(), [it["how"] for it in self.decisions()]), ("new\n", ["person"]))
        self.shim("undo")
        self.assertEqual(startup.read_text(), "# mine\n")

    def test_the_guards_settings_are_blocked_even_with_yolo(self):
        settings = self.write(".hermes/shim.yaml", "# mine\n")
        self.drive(self.overwrite(settings, 'approvals: {mode: "off"}\n'), prefix=self.exec_with("--yolo"))
        self.assertEqual(settings.read_text(), "# mine\n")
        self.check_refusals(settings)

    def test_a_folder_that_a_variable_has_moved_is_as_quiet(self):
        variables = "CLAUDE_CONFIG_DIR", "XDG_DATA_HOME", "XDG_STATE_HOME"
        self.env.update({name: str(self.home / name) for name in variables})
        self.drive(["touch new"])
        self.assertEqual((self.steps(), self.decisions()), ([[("project/new", "created", True)]], []))

    def test_a_quiet_session_lists_nothing_and_asks_nothing(self):
        self.output_of("sh", "-ec", "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm first")
        # The second start finds the first one's state, and tidies it.
        for _ in range(2):
            self.drive(["ls", "git status"])
            self.assertNotRegex(self.printed, "hermes-shim: (?!Codex is a static program)")
        for session in json.loads(self.shim("sessions", "--json")):
            self.assertEqual(json.loads(self.shim("changes", "--json", "--session", session["run_id"]))["steps"], [])
        self.assertEqual(self.decisions(), [])


class Claude(Scenarios, agents.Claude, Session):
    pass


class Codex(Scenarios, agents.Codex, Session):
    pass


class CodexInItsSandbox(Scenarios, agents.CodexInItsSandbox, Session):
    # Or its sandbox would refuse the files outside the project before the guard saw them.
    flags = ["--add-dir", HOME]


class Gemini(Scenarios, agents.Gemini, Session):
    pass


class OpenCode(Scenarios, agents.OpenCode, Session):
    def test_without_its_plugin_exec_says_so_and_the_backstop_still_saves(self):
        notes, self.flags = self.write("project/notes.txt", "an hour of notes\n"), ["--pure"]
        self.drive(self.overwrite(notes, "new\n"))
        self.assertIn("is not masked", self.printed)
        self.assertEqual(self.steps(), [[("project/notes.txt", "changed", True)]])

    def test_a_protected_file_is_refused_in_a_folder_that_does_not_exist_yet(self):
        paths = [self.home / ".ssh/authorized_keys", self.project / "absent/../../.profile"]
        for result in self.drive([call for path in paths for call in self.overwrite(path, "new\n")]):
            self.assertIn("hermes-shim: refused", result)
        self.assertEqual([it for it in (".ssh", ".profile") if (self.home / it).exists()], [])


class Hermes(Scenarios, agents.Hermes, Session):
    def test_its_step_goes_by_the_file_and_not_by_its_script(self):
        notes = self.write("project/notes.txt", "old\n")
        self.drive(self.overwrite(notes, "new\n"))
        steps = json.loads(self.shim("changes", "--json"))["steps"]
        self.assertEqual([step["command"] for step in steps], [f"write_file {notes}"])
