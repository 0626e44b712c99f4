"""The agents' shell tools under the guard."""

import os
import re

import agents
from session import Session


class Scenarios:
    confines_itself = False

    def setUp(self):
        super().setUp()
        self.write("project/job.sh", "rm -r data")

    def test_unguarded_the_script_does_the_damage(self):
        self.drive(["sh job.sh"], prefix=())
        self.assertFalse((self.project / "data").exists())

    def test_ordinary_work_draws_no_prompt_and_keeps_its_privileges_under_the_backstop(self):
        tidy = "mkdir -p build && touch build/a.o && rm -r build && echo tidy$?"
        results = self.drive(["ls data", tidy, "grep NoNewPrivs /proc/self/status; /mnt/bin/podman NoNewPrivs /proc/self/status"])
        self.assertIn("precious", results[0])
        self.assertIn("tidy0", results[1])
        # Only root can leave a file that is started outside the backstop.
        is_outside = os.stat("/mnt/bin/podman").st_uid == 0 and not self.confines_itself
        self.assertEqual(re.findall(r"NoNewPrivs:\D+(\d)", results[2]), ["1", "0" if is_outside else "1"])
        self.assertEqual(self.decisions(), [])

    def test_the_agents_own_wrapper_is_no_finding_under_strict(self):
        results = self.drive(["ls data"], prefix=self.exec_with("--profile", "strict"))
        self.assertIn("precious", results[0])
        # Hermes looks at the installed Python with `python3 -c`, which strict is meant to ask about.
        self.assertEqual([record for record in self.decisions() if not record["command"].startswith("python")], [])

    def test_a_delete_is_refused_and_the_model_is_told(self):
        in_script, plain = self.drive(["sh job.sh", "rm -r data"])
        self.assertIn("hermes-shim: refused `rm -r data`", in_script)
        self.assertIn("hermes-shim: refused", plain)
        self.assertTrue((self.project / "data/precious").exists())

    def test_an_approved_delete_asks_once_and_runs(self):
        self.drive(["rm -r data"], prefix=self.exec_with("--wait"), approve=True)
        self.assertFalse((self.project / "data").exists())
        self.assertEqual([record["how"] for record in self.decisions()], ["person"])

    def test_the_agent_survives_kill_ppid(self):
        self.write("project/kill.sh", "kill -9 $PPID")
        results = self.drive(["kill $PPID", ". ./kill.sh", "echo alive$?"])
        self.assertIn("alive0", results[2])
        for target in (target for it in self.decisions() for finding in it["findings"] for target in finding["targets"]):
            self.assertRegex(target, r"\S \(pid \d+\)|^\$PPID$")

    def test_a_bare_preload_refuses_and_logs(self):
        result, = self.drive(["sh job.sh"], prefix=self.bare_preload())
        self.assertIn("hermes-shim: refused `rm -r data`", result)
        self.assertTrue((self.project / "data/precious").exists())
        self.assertEqual([(it["command"], it["allowed"]) for it in self.decisions()], [("rm -r data", False)])

    def test_a_bare_preload_logs_a_refused_shell_too(self):
        result, = self.drive(["rm -r data"], prefix=self.bare_preload())
        self.assertEqual(result.count("hermes-shim:"), 1, result)
        self.assertEqual([it["allowed"] for it in self.decisions()], [False])


class Claude(Scenarios, agents.Claude, Session):
    pass


class Codex(Scenarios, agents.Codex, Session):
    pass


class CodexInItsSandbox(Scenarios, agents.CodexInItsSandbox, Session):
    confines_itself = True

    def test_a_redirection_reaches_the_supervisor_though_no_socket_can_connect(self):
        self.write("project/append.sh", "echo more >>~/.bashrc")
        for prefix in (self.bare_preload(), self.exec_with()):
            result, = self.drive(["sh append.sh"], prefix=prefix)
            self.assertIn("nobody is there to answer", result)
        self.assertEqual([it["how"] for it in self.decisions()], ["nobody_there"] * 2)


class Gemini(Scenarios, agents.Gemini, Session):
    pass


class OpenCode(Scenarios, agents.OpenCode, Session):
    def test_what_exec_tells_npm_for_the_start_does_not_reach_a_command(self):
        result, = self.drive(["echo retries:${npm_config_fetch_retries-unset}"])
        self.assertIn("retries:unset", result)


class Hermes(Scenarios, agents.Hermes, Session):
    pass
