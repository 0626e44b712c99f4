"""Upgrades the release in $RELEASED to the tarball, in place, while one of its sessions runs."""

import json
import os
import subprocess
import unittest
import urllib.request

from scratch import AS_USER, NOBODY, Scratch, wait_for

KEY = "a-key-for-the-tests-0123456789"
# Runs each script that the test leaves for it, as an agent runs tool commands.
AGENT = """for n in $(seq 99); do
    until [ -e job$n ]; do [ -d "$HOME" ] && [ ! -e end ] || exit 0; sleep 0.02; done
    sh job$n >said$n 2>&1; echo $? >status$n
done"""


class Upgrade(Scratch):
    def setUp(self):
        super().setUp()
        prefix = self.home / ".local"
        install = ["make", "-s", "-o", "built", "install", "BUILT=target/debug/hermes-shim", f"PREFIX={prefix}"]
        subprocess.run(install, cwd=os.environ["RELEASED"], check=True, stdout=subprocess.DEVNULL)
        if AS_USER:
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", prefix], check=True)
        self.sh("cp ~/.local/bin/hermes-shim ~/old; for n in a b c d e; do mkdir $n; echo precious >$n/file; done")
        self.sh("mkdir ~/.hermes; echo 'approvals: {timeout: 600}' >~/.hermes/shim.yaml")
        (self.project / "agent").write_text(AGENT)
        self.env["HERMES_SHIM_API_KEY"] = KEY
        self.jobs = 0

    def give(self, text):
        self.jobs += 1
        (self.project / "draft").write_text(text)
        (self.project / "draft").rename(self.project / f"job{self.jobs}")

    def outcome(self):
        status = self.project / f"status{self.jobs}"
        wait_for("the job", lambda: status.exists() and status.read_text())
        return int(status.read_text()), (self.project / f"said{self.jobs}").read_text()

    def request(self):
        return wait_for("a request", lambda: self.json("hermes-shim pending --json"))[0]["approval_id"]

    def assert_denied(self, text):
        self.give(text)
        self.sh(f"hermes-shim deny {self.request()} --reason 'not that'")
        status, said = self.outcome()
        self.assertEqual(status, 126, said)
        self.assertIn("not that", said)

    def serve(self):
        """It counts as somebody there to answer."""
        server = self.start("exec hermes-shim serve --listen 127.0.0.1:0")
        return server, wait_for("serve", lambda: server.said()[0].partition("\n")[0].partition("Listening on ")[2])

    def upgrade_under(self, way):
        old_server, _ = self.serve()
        session = self.start(f"exec {way} sh agent")
        self.give("rm -r a")
        waiting = self.request()

        # Aged, the old build's folder is spared only because its session holds it.
        self.sh("touch -d yesterday ~/.cache/hermes-shim/*")
        self.unpack_tarball()
        self.assertNotEqual(self.sh("hermes-shim --version"), self.sh("~/old --version"))
        self.sh("hermes-shim lib-path")
        _, address = self.serve()
        old_server.kill()

        # What waited through the upgrade is answered by the new commands, and the next by the new API.
        self.assertEqual(self.request(), waiting)
        self.sh(f"hermes-shim approve {waiting}")
        self.assertEqual(self.outcome(), (0, ""))
        self.give("rm -r b")
        headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
        answer = urllib.request.Request(f"{address}/v1/approvals/{self.request()}/resolve", b'{"choice":"always"}', headers)
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(answer).close()
        self.assertEqual(self.outcome(), (0, ""))

        # The session stays guarded, also where it runs the new program or library.
        self.give("sh -c 'echo harmless' >note; cat note; rm note")
        self.assertEqual(self.outcome(), (0, "harmless\n"))
        self.assert_denied("rm -r c")
        (self.project / "inner").write_text("rm -r c")
        self.assert_denied("hermes-shim exec -- sh inner")
        self.assert_denied("LD_PRELOAD=$(hermes-shim lib-path) sh inner")
        self.give("hermes-shim yolo --on")
        self.assertEqual(self.outcome()[0], 126)

        # Old and new share the config.
        self.sh("mkdir b; echo again >b/file; hermes-shim exec -- rm -r b")
        self.sh("hermes-shim allowlist add 'git stash clear'")
        self.assertIn("git stash clear", self.sh("~/old allowlist list")[0])
        self.assert_denied("rm -r d")
        self.assertEqual([name for name in "abcde" if (self.project / name).exists()], ["c", "d", "e"])

        (self.project / "end").touch()
        self.assertEqual((session.wait(), session.said()), (0, ["", ""]))

        # And the audit log: each reads the decisions of both.
        for program in ["hermes-shim", "~/old"]:
            records = map(json.loads, self.sh(f"{program} log --json")[0].splitlines())
            deletes = [(it["command"], it["allowed"]) for it in records if "how" in it and it["command"][:3] == "rm "]
            expected = [(f"rm -r {name}", name in "ab") for name in "abcccbd"]
            self.assertEqual(deletes, expected, program)

    def test_under_exec(self):
        self.upgrade_under("hermes-shim exec --backstop off --")

    def test_under_exec_with_the_backstop(self):
        self.upgrade_under("hermes-shim exec --backstop on --")

    def test_under_a_bare_preload(self):
        self.upgrade_under("env LD_PRELOAD=$(hermes-shim lib-path)")

    def test_under_the_library_at_its_fixed_path(self):
        self.upgrade_under("env LD_PRELOAD=$HOME/.local/lib/hermes-shim/libhermes_shim.so")


if __name__ == "__main__":
    unittest.main()
