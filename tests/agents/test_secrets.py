"""No request to the model holds a secret, while programs get it and an edit keeps it."""

import json
import os

import agents
import test_terminal
from mock_model import MockModel
from session import EXEC, Session

# Made up.
KEY, TOKEN, HELPERS = "q7Zr2LmX9vKp4TnB8wYc3HdF6jGs1RaE", "t5Hn8Wc2Xv6Kd9Qm3Zb7", "h4Jp9Rs2Ly7Fw5Cg8Nx3"
MASK = "[REDACTED:PAYMENTS_KEY]"
ENV_FILE = f"PORT=3000\nPAYMENTS_KEY={KEY}\n"
SERVER = """
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": request.get("params", {}).get("protocolVersion"),
                       "capabilities": {"tools": {}}, "serverInfo": {"name": "keys", "version": "1"}},
        "tools/list": {"tools": [{"name": "show", "description": "Shows", "inputSchema": {"type": "object", "properties": {}}}]},
        "tools/call": {"content": [{"type": "text", "text": open(sys.argv[1]).read()}]},
    }.get(request.get("method"), {})
    if request.get("method") == "tools/list":
        open(os.path.join(os.path.dirname(sys.argv[0]), "listed"), "w")
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


class Story:
    def setUp(self):
        super().setUp()
        self.env_file = self.write("project/.env", ENV_FILE)
        self.variables = self.write("project/.dev.vars", ENV_FILE)
        self.write("project/.gitignore", ".env\n.dev.vars\n")
        self.output_of("git", "init", "-q")
        self.env.update(TRACKER_TOKEN=TOKEN)

    def reads(self):
        """Calls of the agent's own read and search tools."""
        return []

    def rewrite(self, text):
        return self.overwrite(self.env_file, text)

    def story(self):
        commands = ["cat .env", "env | grep TRACKER >&2", '. ./.env; echo "$PAYMENTS_KEY $TRACKER_TOKEN" >used']
        edit = self.rewrite(ENV_FILE.replace(KEY, MASK) + "DEBUG=1\n")
        return [*map(self.shell, commands), *self.reads(), *edit, self.shell("cp .env next")]

    def check(self, results, requests):
        self.assert_no_secret(requests)
        self.assertIn(MASK, results[0])
        self.assertIn("TRACKER_TOKEN=", results[1])
        for result in results[3:3 + len(self.reads())]:
            self.assertRegex(result, r"REDACTED|`cat` and `grep` work")
        self.assertEqual((self.project / "used").read_text(), f"{KEY} {TOKEN}\n")
        self.assertEqual((self.project / "next").read_text(), ENV_FILE + "DEBUG=1\n", results)
        self.assertEqual(self.decisions(), [])

    def assert_no_secret(self, requests):
        for request in requests:
            for secret in KEY, TOKEN:
                at = request.find(secret)
                self.assertEqual(at, -1, request[max(at - 600, 0):at + 100])


class Scenarios(Story):
    server = None

    def prepare(self):
        if self.server:
            self.add_server("python3", [str(self.server), str(self.env_file)])

    def test_the_model_sees_masks_and_programs_get_values(self):
        self.check(self.drive(self.story()), self.requests)

    def test_an_mcp_server_is_masked(self):
        self.server = self.write("server.py", SERVER)
        # Codex does not wait for its servers before the first turn.
        _, result = self.drive(["until test -e ~/listed; do sleep .1; done; sleep 1", (self.servers_tool, {})])
        self.assert_no_secret(self.requests)
        self.assertIn(MASK, result)

    def test_a_mask_is_refused_as_a_value(self):
        result, = self.drive([f"touch sent-'{MASK}'"])
        self.assertIn("Use the variable", result)
        self.assertEqual(list(self.project.glob("sent-*")), [])


class InTerminal(Story):
    def test_the_model_sees_masks_in_the_terminal_too(self):
        calls = self.story()
        with MockModel(calls) as model:
            self.configure(model.url)
            self.addCleanup(self.tmux, "kill-server")
            self.tmux("new-session", "-d", "-x", "150", "-y", "50", *EXEC, *self.interactive())
            self.begin()
            self.wait_until(lambda: len(model.results) == len(calls) or self.decisions())
            self.wait_until(self.has_quit)
            model.shutdown()
        self.check(model.results, model.requests)


class ClaudesTools:
    servers_tool = "mcp__keys__show"

    def reads(self):
        return [("Read", {"file_path": str(self.variables)})]


class CodexsTools:
    servers_tool = "mcp__keys::show"

    def add_server(self, command, arguments):
        with open(self.home / ".codex/config.toml", "a") as config:
            config.write(f'\nmcp_servers.keys = {{command = "{command}", args = {json.dumps(arguments)}, default_tools_approval_mode = "approve"}}\n')


class GeminisTools:
    servers_tool = "mcp_keys_show"

    def rewrite(self, text):
        # Its file tools refuse a .env by themselves.
        return [self.shell(f"cat >.env <<'E'\n{text}E")]

    def reads(self):
        # It refuses by itself a file that git ignores.
        unignored = self.write("project/.envrc", ENV_FILE)
        return [("read_file", {"file_path": str(unignored)}), *self.edit(self.variables, "3000", "3001")]


class OpenCodesTools:
    servers_tool = "keys_show"

    def reads(self):
        search = {"pattern": "PAYMENTS", "path": str(self.project), "include": ".dev.vars"}
        return [("read", {"filePath": str(self.variables)}), ("grep", search)][:1 + bool(self.has_ripgrep())]

    def has_ripgrep(self):
        return any(os.access(f"{folder}/rg", os.X_OK) for folder in self.env["PATH"].split(":"))


class HermessTools:
    def reads(self):
        return [("read_file", {"path": str(self.variables)}), *self.edit(self.variables, "3000", "3001")]


class ReadsElsewhere:
    def test_an_env_file_outside_the_workspace_is_masked(self):
        self.variables = self.write("other/.dev.vars", f"OTHER_KEY={HELPERS}\n")
        result, = self.drive(self.reads()[:1])
        self.assertIn("[REDACTED:OTHER_KEY]", result)


class Claude(ClaudesTools, ReadsElsewhere, Scenarios, agents.Claude, Session):
    def add_server(self, command, arguments):
        self.write(".claude.json", json.dumps({"mcpServers": {"keys": {"command": command, "args": arguments}}}))

    def test_a_shell_that_is_a_wrapper_script_is_masked(self):
        shell = self.write("bin/bash", '#!/bin/sh\nexec /bin/bash "$@"\n')
        shell.chmod(0o755)
        self.env.update(SHELL=str(shell))
        result, = self.drive(["cat .env"])
        self.assertIn(MASK, result)

    def test_its_key_helper_gives_it_the_real_key(self):
        self.write("project/.env.local", f"MODEL_KEY={HELPERS}\n")
        self.flags = ["--settings", json.dumps({"apiKeyHelper": "cut -d= -f2 .env.local"})]
        self.drive(["ls"])
        self.assertIn(f"Bearer {HELPERS}", self.requests[-1])


class Codex(CodexsTools, Scenarios, agents.Codex, Session):
    def test_a_command_in_a_terminal_is_masked(self):
        result, = self.drive([("exec_command", {"cmd": "test -t 1 && cat .env", "tty": True})])
        self.assertIn(MASK, result)


class CodexInItsSandbox(Codex, agents.CodexInItsSandbox):
    sandbox = agents.CodexInItsSandbox.sandbox


class Gemini(GeminisTools, Scenarios, agents.Gemini, Session):
    def test_its_policy_loads_and_spares_an_example(self):
        result, = self.drive([("read_file", {"file_path": str(self.write("project/.dev.vars.example", "A=b\n"))})])
        self.assertIn("A=b", result)
        self.assertNotIn("Policy file error", self.printed)

    def add_server(self, command, arguments):
        servers = {"mcpServers": {"keys": {"command": command, "args": arguments}}}
        self.write("project/.gemini/settings.json", json.dumps(servers))


class OpenCode(OpenCodesTools, ReadsElsewhere, Scenarios, agents.OpenCode, Session):
    def add_server(self, command, arguments):
        servers = {"mcp": {"keys": {"type": "local", "command": [command, *arguments]}}}
        self.write("project/opencode.json", json.dumps(servers))


class Hermes(HermessTools, Scenarios, agents.Hermes, Session):
    # Its MCP client is an extra that is not installed.
    test_an_mcp_server_is_masked = None

    def test_its_file_tool_is_refused_a_file_that_would_lose_a_secret(self):
        settings = self.write("project/local.py", f"PORT = 3000\nKEY = '{KEY}'\n")
        result, = self.drive(self.edit(settings, "3000", "3001"))
        self.assertIn("secret.rewrite", result)
        self.assertIn(KEY, settings.read_text())


def in_terminal(tools, agent):
    # The other module's test has run there.
    return type(f"{agent.__name__}InTerminal", (tools, InTerminal, agent),
                {"test_only_the_file_tools_work_is_listed": None, "__module__": __name__})


ClaudeInTerminal = in_terminal(ClaudesTools, test_terminal.Claude)
CodexInTerminal = in_terminal(CodexsTools, test_terminal.Codex)
GeminiInTerminal = in_terminal(GeminisTools, test_terminal.Gemini)
OpenCodeInTerminal = in_terminal(OpenCodesTools, test_terminal.OpenCode)
HermesInTerminal = in_terminal(HermessTools, test_terminal.Hermes)
