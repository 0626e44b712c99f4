"""A scratch home outside the checkout, and a user who is not root. Commands aim only at what a test made."""

import json
import os
import platform
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
MACHINE = platform.machine()
# What Debian and npm call each machine.
OTHER_NAMES = {"x86_64": ("amd64", "x64"), "aarch64": ("arm64", "arm64")}
DEBIAN_MACHINE, NPM_MACHINE = OTHER_NAMES[MACHINE]
# Only a bound for hangs.
PATIENCE = 120


def wait_for(what, probe):
    deadline = time.monotonic() + PATIENCE
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


class Scratch(unittest.TestCase):
    """Its commands run in ~/project, and find the files of `make dist` in ~/downloads."""

    def setUp(self):
        self.root = Path(tempfile.mkdtemp(prefix="hs", dir="/tmp"))
        self.addCleanup(shutil.rmtree, self.root)
        self.home = self.root / "home"
        self.project = self.home / "project"
        self.project.mkdir(parents=True)
        (self.root / "run").mkdir(0o700)
        shutil.copytree(os.environ["DIST"], self.home / "downloads")
        if AS_USER:
            for path in [self.root, *self.root.rglob("*")]:
                os.chown(path, NOBODY, NOBODY)
        self.env = {
            "HOME": str(self.home),
            "XDG_RUNTIME_DIR": str(self.root / "run"),
            "PATH": f"{self.home}/.local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
        }

    def start(self, text):
        """Starts shell text. Its output goes to files, which a daemon may keep open."""
        streams = [tempfile.TemporaryFile("w+") for _ in range(2)]
        for stream in streams:
            self.addCleanup(stream.close)
        process = subprocess.Popen(
            ["sh", "-ec", text], cwd=self.project, env=self.env, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=streams[0], stderr=streams[1], **AS_USER,
        )
        process.said = lambda: [os.pread(stream.fileno(), 1 << 24, 0).decode() for stream in streams]
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def sh(self, text, status=0):
        """Runs shell text, and returns its stdout and stderr."""
        process = self.start(text)
        self.assertEqual(process.wait(PATIENCE), status, f"{text}: {process.said()}")
        return process.said()

    def json(self, text):
        return json.loads(self.sh(text)[0])

    def unpack_tarball(self):
        self.sh(f"mkdir -p ~/.local; tar -xzf ~/downloads/hermes-shim-*-{MACHINE}-*.tar.gz -C ~/.local --strip-components=1")
