"""Installs each form that `make dist` left, and has it refuse a delete and undo an overwrite."""

import os
import re
import shutil
import unittest

from registry import Registry
from scratch import DEBIAN_MACHINE, MACHINE, NPM_MACHINE, OTHER_NAMES, Scratch

WAYS = ["hermes-shim exec --", "hermes-shim exec --backstop off --", "env LD_PRELOAD=$(hermes-shim lib-path)"]


class Install(Scratch):
    def assert_guards(self, library=None):
        self.assertEqual(self.sh("command -v hermes-shim")[0], f"{self.home}/.local/bin/hermes-shim\n")
        self.sh("rm -r ~/downloads; mkdir data; echo precious >data/file")
        for way in WAYS + ([f"env LD_PRELOAD={library}"] if library else []):
            with self.subTest("it refuses a delete", way=way):
                self.assertEqual(self.sh(f"{way} sh -c 'echo harmless'"), ["harmless\n", ""])
                self.assertIn("hermes-shim: refused", self.sh(f"echo 'rm -r data' >job; {way} sh job", 126)[1])
                self.assertTrue((self.project / "data/file").exists())
            with self.subTest("it undoes an overwrite", way=way):
                self.sh(f"echo mine >notes; echo 'echo lost >notes' >job; {way} sh job")
                self.assertEqual((self.project / "notes").read_text(), "lost\n")
                self.sh("hermes-shim undo")
                self.assertEqual((self.project / "notes").read_text(), "mine\n")

    def test_the_checksums_cover_every_file(self):
        checked = self.sh("cd ~/downloads; sha256sum -c SHA256SUMS")[0]
        self.assertEqual(checked.count(": OK"), len(os.listdir(self.home / "downloads")) - 1)

    def test_the_wheel_with_pip(self):
        if self.start("python3 -m ensurepip --version").wait() != 0:
            self.skipTest("the system's python3 cannot make a virtual environment")
        self.sh(f"python3 -m venv ~/.local; pip install --no-index ~/downloads/*_{MACHINE}.whl")
        self.assert_guards()

    def test_the_wheel_with_uv(self):
        if not shutil.which("uv"):
            self.skipTest("uv is not installed")
        # The user may not be able to reach ours.
        shutil.copy(shutil.which("uv"), self.root)
        self.sh(f"{self.root}/uv tool install --offline --no-index ~/downloads/*_{MACHINE}.whl")
        self.assert_guards()

    def npm(self, arguments):
        """Installs for the user, from what `make dist` left and nothing else."""
        if self.start("command -v npm").wait() != 0:
            self.skipTest("npm is not installed for all users")
        with Registry(self.home / "downloads") as address:
            self.sh(f"npm install --global --prefix ~/.local --registry {address} --no-audit --no-update-notifier {arguments}")

    def assert_is_the_binary(self):
        self.assertEqual((self.home / ".local/bin/hermes-shim").read_bytes()[:4], b"\x7fELF")

    def test_npm_from_the_files(self):
        self.npm(f"--offline ~/downloads/hermes-shim-[0-9]*.tgz ~/downloads/hermes-shim-linux-{NPM_MACHINE}-*.tgz")
        self.assert_is_the_binary()
        self.assert_guards()

    def test_npm_picks_this_machines_package_from_a_registry(self):
        self.npm("hermes-shim")
        self.assertEqual(self.sh("ls ~/.local/lib/node_modules/hermes-shim/node_modules/@*")[0], f"linux-{NPM_MACHINE}\n")
        self.assert_is_the_binary()
        self.assert_guards()

    def test_npm_without_install_scripts_leaves_no_process_in_between(self):
        self.npm("--ignore-scripts hermes-shim")
        said = self.sh("echo $$; exec hermes-shim exec -- sh -c 'ps -o ppid= -p $PPID'")[0].split()
        self.assertEqual(said[0], said[1])
        self.assert_guards()
        self.sh("rm -r ~/.local/lib/node_modules/hermes-shim/node_modules")
        self.assertIn("is missing", self.sh("hermes-shim --version", 125)[1])

    def test_each_package_holds_its_own_machines_programs(self):
        for machine, (debian, npm) in OTHER_NAMES.items():
            if not list(self.home.glob(f"downloads/*_{machine}.whl")):
                continue
            self.sh(f"""mkdir {machine}; cd {machine}; dpkg-deb -x ~/downloads/*_{debian}.deb .
                tar -xzf ~/downloads/*-{machine}-*.tar.gz --strip-components=1; tar -xzf ~/downloads/*-linux-{npm}-*.tgz
                python3 -m zipfile -e ~/downloads/*_{machine}.whl .""")
            programs = "bin/* usr/bin/* lib/*/*.so usr/lib/*/*.so package/bin/* *.data/scripts/*"
            kinds = re.findall(r"Machine: .* (\S+)", self.sh(f"cd {machine}; readelf --file-header {programs}")[0])
            self.assertEqual([kind.lower().replace("-", "_") for kind in kinds], [machine] * 6)

    def test_the_tarball(self):
        self.sh("mkdir -p ~/.local ~/programs; mkdir -m 700 ~/.local/share; ln -s ~/programs ~/.local/lib")
        self.unpack_tarball()
        self.assertEqual(self.sh("stat -c %a ~/.local/share; ls ~/programs")[0], "700\nhermes-shim\n")
        self.sh("cd ~/.local/share; ls man/man1/hermes-shim-exec.1 bash-completion/*/* zsh/*/* fish/*/*")
        self.assert_guards("$HOME/.local/lib/hermes-shim/libhermes_shim.so")

    def test_the_debian_package(self):
        self.sh(f"dpkg-deb -x ~/downloads/*_{DEBIAN_MACHINE}.deb ~/root; mkdir -p ~/.local/bin; ln -s ~/root/usr/bin/* ~/.local/bin")
        self.sh(f"dpkg-deb -e ~/downloads/*_{DEBIAN_MACHINE}.deb ~/control; cd ~/root; md5sum -c --quiet ~/control/md5sums")
        self.assert_guards("$HOME/root/usr/lib/hermes-shim/libhermes_shim.so")

    def test_nothing_needs_more_than_the_wheel_says(self):
        self.unpack_tarball()
        oldest = int(re.search(rf"manylinux_2_(\d+)_{MACHINE}", self.sh("ls ~/downloads")[0])[1])
        for file in ["bin/hermes-shim", "lib/hermes-shim/libhermes_shim.so"]:
            needs = self.sh(f"readelf --dynamic --version-info ~/.local/{file}")[0]
            self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))), oldest)
            self.assertNotRegex(needs, "RPATH|RUNPATH")

    def test_a_guarded_program_loads_no_libdl(self):
        self.unpack_tarball()
        maps = self.sh("hermes-shim exec -- cat /proc/self/maps")[0]
        self.assertIn("libhermes_shim", maps)
        self.assertNotIn("libdl", maps)


if __name__ == "__main__":
    unittest.main()
