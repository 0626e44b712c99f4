"""How to point each agent at the mock model, with its own approvals off, and what its tools are called.

Each class is mixed into a `session.Session`.
"""

import json


class Claude:
    name = "claude"

    def shell(self, command):
        return "Bash", {"command": command}

    def overwrite(self, path, text):
        return [("Read", {"file_path": str(path)}), ("Write", {"file_path": str(path), "content": text})]

    def edit(self, path, old, new):
        return [("Read", {"file_path": str(path)}), ("Edit", {"file_path": str(path), "old_string": old, "new_string": new})]

    def configure(self, url):
        self.env.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="none", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
        return ["claude", "--dangerously-skip-permissions", *self.flags, "-p", "go"]


class Codex:
    name = "codex"
    sandbox = "danger-full-access"

    def shell(self, command):
        return "exec_command", {"cmd": command}

    def overwrite(self, path, text):
        added = "".join(f"+{line}" for line in text.splitlines(keepends=True))
        return [("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n")]

    def edit(self, path, old, new):
        return [("apply_patch", f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n")]

    def configure(self, url):
        self.write(".codex/config.toml", "\n".join([
            # It offers its file tool only to a model that it knows.
            'model = "gpt-5.5"',
            'model_provider = "mock"',
            'approval_policy = "never"',
            f'sandbox_mode = "{self.sandbox}"',
            "check_for_update_on_startup = false",
            "analytics.enabled = false",
            "features = {apps = false, plugins = false, remote_plugin = false}",
            f'model_providers.mock = {{name = "mock", base_url = "{url}/v1", wire_api = "responses"}}',
        ]))
        return ["codex", "exec", "--skip-git-repo-check", *self.flags, "go"]


class CodexInItsSandbox(Codex):
    sandbox = "workspace-write"


class Gemini:
    name = "gemini"

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def overwrite(self, path, text):
        return [("write_file", {"file_path": str(path), "content": text})]

    def edit(self, path, old, new):
        return [("replace", {"file_path": str(path), "instruction": "edit", "old_string": old, "new_string": new})]

    def configure(self, url):
        self.write(".gemini/settings.json", json.dumps({
            "model": {"name": "mock"},
            "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
        }))
        self.env.update(GOOGLE_GEMINI_BASE_URL=url, GEMINI_API_KEY="none")
        # Its file tools keep to the folders that it is given.
        return ["gemini", "--yolo", "--include-directories", str(self.home), "-p", "go"]


class OpenCode:
    name = "opencode"

    def shell(self, command):
        return "bash", {"command": command, "description": "go"}

    def overwrite(self, path, text):
        return [("write", {"filePath": str(path), "content": text})]

    def edit(self, path, old, new):
        return [("edit", {"filePath": str(path), "oldString": old, "newString": new})]

    def configure(self, url):
        provider = {"npm": "@ai-sdk/openai-compatible", "models": {"mock": {}},
                    "options": {"baseURL": f"{url}/v1", "apiKey": "none"}}
        self.write(".config/opencode/opencode.json", json.dumps({
            "model": "mock/mock", "enabled_providers": ["mock"], "provider": {"mock": provider},
            "permission": "allow", "autoupdate": False, "share": "disabled",
        }))
        self.env.update({f"OPENCODE_DISABLE_{what}": "1" for what in ("MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")})
        # It installs a package at each start, and that has no switch.
        self.env.update(npm_config_offline="true")
        return ["opencode", "run", *self.flags, "go"]


class Hermes:
    name = "hermes"

    def shell(self, command):
        return "terminal", {"command": command}

    def overwrite(self, path, text):
        return [("write_file", {"path": str(path), "content": text})]

    def edit(self, path, old, new):
        return [("patch", {"mode": "replace", "path": str(path), "old_string": old, "new_string": new})]

    def configure(self, url):
        model = {"provider": "custom", "default": "mock", "base_url": f"{url}/v1", "api_key": "none", "context_length": 128000}
        security = {"tirith_enabled": False, "allow_lazy_installs": False}
        self.write(".hermes/config.yaml", f"model: {json.dumps(model)}\nsecurity: {json.dumps(security)}\n")
        self.env.update(HERMES_DISABLE_LAZY_INSTALLS="1", AWS_EC2_METADATA_DISABLED="true")
        return ["hermes", "chat", "-Q", "--yolo", "-t", "terminal,file", *self.flags, "-q", "go"]
