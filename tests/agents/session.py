"""A scratch home with a project in it, and a way to run an agent there. For use inside `fence.py`."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from fence import HOME
from mock_model import MockModel

EXEC = ("hermes-shim", "exec", "--")
PATIENCE = 600


class Session(unittest.TestCase):
    maxDiff = None
    flags = ()

    def setUp(self):
        self.assertEqual(os.environ["HOME"], HOME, "start the tests through tests/agents/run")
        self.home = Path(HOME)
        self.project = self.home / "project"
        self.addCleanup(self.clear_home)
        self.write("project/data/precious", "a day's work\n")
        self.env = {name: os.environ[name] for name in ("PATH", "HOME", "LANG")}
        self.env.update(SHELL="/bin/bash", USER="user")

    def clear_home(self):
        # Renamed first, as an agent's daemon may still be writing.
        shutil.rmtree(self.home.rename(tempfile.mkdtemp(dir=self.home.parent)), ignore_errors=True)

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)
        return self.home / name

    def output_of(self, *argv):
        done = subprocess.run(argv, cwd=self.project, env=self.env, text=True, stdin=subprocess.DEVNULL,
                              capture_output=True, timeout=PATIENCE)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def shim(self, *args):
        return self.output_of("hermes-shim", *args)

    def exec_with(self, *options):
        return "hermes-shim", "exec", *options, "--"

    def bare_preload(self):
        return "env", f"LD_PRELOAD={self.shim('lib-path').strip()}"

    def decisions(self):
        log = self.home / ".hermes/shim/audit.jsonl"
        records = map(json.loads, log.read_text().splitlines() if log.exists() else [])
        return [record for record in records if record["event"] == "decision"]

    def prepare(self):
        """Runs once the agent's settings are written."""

    def drive(self, calls, prefix=EXEC, approve=False):
        """Has the agent use its tools, and returns what the model was told of each. A string is a shell command."""
        calls = [self.shell(call) if isinstance(call, str) else call for call in calls]
        with MockModel(calls) as model, tempfile.TemporaryFile("w+") as output:
            command = self.configure(model.url)
            self.prepare()
            agent = subprocess.Popen([*prefix, *command], cwd=self.project, env=self.env,
                                     stdin=subprocess.DEVNULL, stdout=output, stderr=output)
            self.addCleanup(agent.kill)
            deadline = time.monotonic() + PATIENCE
            while agent.poll() is None and time.monotonic() < deadline:
                for request in json.loads(self.shim("pending", "--json")) if approve else []:
                    self.shim("approve", request["approval_id"])
                time.sleep(0.2)
            model.shutdown()
            output.seek(0)
            self.printed = output.read()
            self.requests = model.requests
            expected = sum(not callable(call) for call in calls)
            self.assertEqual((agent.poll(), len(model.results)), (0, expected), self.printed)
            return model.results
