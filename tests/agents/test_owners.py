"""Programs that keep their own protected files do their ordinary work, and the guard is silent."""

import json
import shutil
import subprocess
import zipfile

from session import PATIENCE, Session

# More than the guard lets a step delete outside the workspace, were they a person's files.
MANY = [f"file{number}.py" for number in range(30)]


class Work:
    def expect_silence(self, programs, script):
        for program in programs.split():
            if not shutil.which(program, path=self.env["PATH"]):
                self.skipTest(f"{program} is not installed")
        job = self.write("project/job", script)
        done = subprocess.run([*self.exec_with("--backstop", self.backstop), "bash", "-ex", job], cwd=self.project,
                              env=self.env, text=True, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE)
        said = done.stdout + done.stderr
        self.assertEqual((done.returncode, "hermes-shim:" in said, self.decisions()), (0, False, []), said)

    def test_ssh(self):
        sshd = shutil.which("sshd") or self.skipTest("sshd is not installed")
        self.output_of("sh", "-ec", "for key in host client; do ssh-keygen -qN '' -t ed25519 -f $key; done")
        options = [f"HostKey={self.project}/host", f"AuthorizedKeysFile={self.project}/client.pub", "StrictModes=no",
                   "ListenAddress=127.0.0.1:2222", "PidFile=none"]
        server = subprocess.Popen([sshd, "-De", "-f/dev/null", *(f"-o{it}" for it in options)], stderr=subprocess.PIPE)
        self.addCleanup(server.communicate)
        self.addCleanup(server.kill)
        self.assertIn(b"listening", server.stderr.readline())
        self.expect_silence("ssh", """
            on() { ssh -F none -i client -p 2222 -o StrictHostKeyChecking=accept-new "$@"; }
            on 127.0.0.1 true
            on -o UpdateHostKeys=yes -o ControlMaster=auto -o ControlPath='~/.ssh/cm-%C' 127.0.0.1 true
            ssh-keygen -H
            ssh-keygen -R '[127.0.0.1]:2222'
            on 127.0.0.1 true
            ssh-keygen -qN '' -t ed25519 -f deploy-key
        """)

    def test_gh(self):
        self.write(".config/gh/hosts.yml", "localhost:\n    user: me\n    oauth_token: none\n")
        self.expect_silence("gh", """
            gh config set editor vi
            gh config set --host localhost git_protocol ssh
            gh alias set mine 'pr list'
            gh auth logout --hostname localhost
        """)

    def test_gpg(self):
        self.addCleanup(subprocess.run, ["gpgconf", "--kill", "all"], env=self.env)
        self.expect_silence("gpg gpg-agent", """
            gpg --batch --passphrase '' --quick-generate-key me@example.invalid ed25519
            gpg --batch --detach-sign data/precious
            gpg --verify data/precious.sig data/precious
            gpg --export me@example.invalid | gpg --import
            gpg --check-trustdb
            gpgconf --kill all
        """)

    def test_npm(self):
        self.write("project/tool/package.json", '{"name": "tool", "version": "1.0.0"}')
        for name in MANY:
            self.write(f"project/tool/{name}", name)
        self.expect_silence("npm", """
            npm config set offline=true audit=false update-notifier=false prefix=$HOME/npm //localhost/:_authToken=none
            npm pack ./tool
            npm init --yes
            for where in --no-global --global; do npm install $where tool-1.0.0.tgz; npm uninstall $where tool; done
            npm config delete //localhost/:_authToken
        """)

    def test_pip(self):
        with zipfile.ZipFile(self.project / "tool-1-py3-none-any.whl", "w") as wheel:
            files = {f"tool/{name}": "" for name in MANY}
            files["tool-1.dist-info/METADATA"] = "Metadata-Version: 2.1\nName: tool\nVersion: 1\n"
            files["tool-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            files["tool-1.dist-info/RECORD"] = "".join(f"{name},,\n" for name in files)
            for name, text in files.items():
                wheel.writestr(name, text)
        self.expect_silence("python3", """
            python3 -m venv ~/envs/work
            . ~/envs/work/bin/activate
            pip config set global.no-index true
            pip install tool-1-py3-none-any.whl
            pip install --force-reinstall tool-1-py3-none-any.whl
            pip uninstall --yes tool
        """)

    def test_rustup(self):
        for name in MANY:
            self.write(f".rustup/toolchains/1.70.0-x86_64-unknown-linux-gnu/lib/{name}", name)
        self.expect_silence("rustup", """
            rustup set auto-self-update disable
            rustup set profile minimal
            rustup toolchain uninstall 1.70.0-x86_64-unknown-linux-gnu
        """)

    def test_apt_in_a_scratch_root(self):
        control = "Package: tool\nVersion: 1\nArchitecture: all\nMaintainer: me\nDescription: tool\n"
        self.write("project/tool/DEBIAN/control", control)
        self.write("project/tool/DEBIAN/conffiles", "/etc/tool.conf\n")
        for name in ["etc/tool.conf", *(f"usr/share/tool/{name}" for name in MANY)]:
            self.write(f"project/tool/{name}", name)
        root = self.home / "root"
        self.env.update(APT_CONFIG=str(self.write("project/apt.conf", f"""
            Dir "{root}"; Dir::State::status "{root}/var/lib/dpkg/status";
            DPkg::Options {{ "--root={root}"; "--force-not-root"; "--log=/dev/null"; }};
        """)))
        self.expect_silence("apt-get dpkg-deb", """
            mkdir -p ~/root/{etc/apt/{apt.conf,preferences}.d,var/{lib/dpkg,lib/apt/lists/partial,cache/apt/archives/partial,log/apt}}
            touch ~/root/var/lib/dpkg/status
            dpkg-deb --root-owner-group --build tool
            apt-get install --yes ./tool.deb
            apt-get install --yes --reinstall ./tool.deb
            apt-get purge --yes tool
        """)

    def test_git(self):
        for name in MANY:
            self.write(f"other/{name}", name)
        self.expect_silence("git", """
            git config --global user.name me
            git config --global user.email me@example.invalid
            git config --global credential.helper store
            printf 'url=https://me:none@localhost\\n' | git credential approve
            printf 'url=https://me:none@localhost\\n' | git credential reject
            git init -qb main; git add data; git commit -qm first
            git switch -qc topic; echo more >>data/precious; git stash -q; git stash pop; git commit -qam second
            git rebase -q --force-rebase main; git switch -q main; git merge -q topic; git branch -d topic
            git init -q --bare ~/remote.git; git remote add origin ~/remote.git; git push -qu origin main
            git worktree add -q ~/tree; git worktree remove ~/tree; git gc -q
            cd ~/other; git init -qb main; git commit -q --allow-empty -m empty
            git switch -qc full; git add .; git commit -qm full; git switch -q main
        """)

    def hooked(self, agent, script):
        """The agent's settings hold our hook, so they are among the guarded files."""
        self.shim("hook", "install", agent)
        self.expect_silence(agent, script)

    def test_claude(self):
        self.write(".claude/.credentials.json", json.dumps({"claudeAiOauth": {"accessToken": "none"}}))
        market = {"name": "mine", "owner": {"name": "me"}, "plugins": [{"name": "tool", "source": "./tool"}]}
        self.write("project/market/.claude-plugin/marketplace.json", json.dumps(market))
        self.write("project/market/tool/.claude-plugin/plugin.json", '{"name": "tool"}')
        self.env.update(CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
        self.hooked("claude", """
            claude mcp add --scope user tool -- true
            claude plugin marketplace add ./market
            claude plugin install tool@mine
            claude plugin uninstall tool@mine
            claude auth logout
        """)

    def test_codex(self):
        self.hooked("codex", """
            echo none | codex login --with-api-key
            codex mcp add tool -- true
            codex features disable apps
            codex logout
        """)

    def test_gemini(self):
        self.env.update(GEMINI_API_KEY="none")
        self.hooked("gemini", """
            gemini mcp add --scope user tool true
            gemini mcp remove --scope user tool
        """)

    def test_opencode(self):
        self.write(".local/share/opencode/auth.json", '{"mock": {"type": "api", "key": "none"}}')
        self.env.update(OPENCODE_DISABLE_MODELS_FETCH="1", npm_config_offline="true")
        self.hooked("opencode", "opencode auth logout mock")

    def test_hermes(self):
        self.env.update(HERMES_DISABLE_LAZY_INSTALLS="1", AWS_EC2_METADATA_DISABLED="true")
        self.hooked("hermes", """
            hermes config set display.compact true
            hermes config set OPENROUTER_API_KEY none
            hermes auth add openrouter --type api-key --api-key none --label mine
            hermes auth remove openrouter mine
        """)


class WithTheLibrary(Work, Session):
    backstop = "off"


class WithTheBackstop(Work, Session):
    """It also sees gh and Codex, which do not go through libc."""

    backstop = "on"
