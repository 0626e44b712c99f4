"""Packs the built program for npm: a package for its machine, and the package that picks among those.

usage: pack_npm.py TREE VERSION MACHINE OUTPUT_FOLDER, where TREE is what `make install` stages.
"""

import io
import json
import sys
import tarfile
from pathlib import Path
from typing import Any

from pack_wheel import README, SUMMARY

PROCESSORS = {"x86_64": "x64", "aarch64": "arm64"}
SCRIPTS = Path(__file__).parent / "npm"
PROGRAM = "bin/hermes-shim"


def write_package(manifest: dict[str, Any], files: dict[str, Path], output: Path) -> None:
    """Names the archive as `npm pack` would."""
    manifest = {**manifest, "description": SUMMARY, "license": "MIT", "os": ["linux"]}
    contents = {name: path.read_bytes() for name, path in files.items()}
    contents["package.json"] = json.dumps(manifest, indent=2).encode() + b"\n"
    stem = manifest["name"].removeprefix("@").replace("/", "-")
    with tarfile.open(output / f"{stem}-{manifest['version']}.tgz", "w:gz", compresslevel=6) as archive:
        for name, content in contents.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            entry.mode = 0o755 if name == PROGRAM else 0o644
            archive.addfile(entry, io.BytesIO(content))


def pack(tree: Path, version: str, machine: str, output: Path) -> None:
    documents = tree / "share/doc/hermes-shim"
    processor = PROCESSORS[machine]
    write_package(
        {
            "name": f"@hermes-shim/linux-{processor}",
            "version": version,
            "cpu": [processor],
            "libc": ["glibc"],
            "preferUnplugged": True,
        },
        {PROGRAM: tree / PROGRAM, "LICENSE": documents / "copyright", "LICENSE.crates": documents / "copyright.crates"},
        output,
    )
    write_package(
        {
            "name": "hermes-shim",
            "version": version,
            "bin": {"hermes-shim": PROGRAM},
            "scripts": {"postinstall": "sh install.sh"},
            "optionalDependencies": {f"@hermes-shim/linux-{name}": version for name in PROCESSORS.values()},
        },
        {
            PROGRAM: SCRIPTS / "launcher.sh",
            "install.sh": SCRIPTS / "install.sh",
            "locate.sh": SCRIPTS / "locate.sh",
            "LICENSE": documents / "copyright",
            "README.md": README,
        },
        output,
    )


if __name__ == "__main__":
    pack(Path(sys.argv[1]), sys.argv[2], sys.argv[3], Path(sys.argv[4]))
