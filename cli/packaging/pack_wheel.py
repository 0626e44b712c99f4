"""Packs the built program as a Python wheel, which pip and uv install without Rust.

usage: pack_wheel.py TREE VERSION GLIBC MACHINE OUTPUT_FOLDER, where TREE is what `make install` stages.
"""

import base64
import hashlib
import stat
import sys
import zipfile
from pathlib import Path

SUMMARY = "A guard for AI agents: it asks before the irreversible, and can take back the rest"
README = Path(__file__).parents[2] / "README.md"


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def pack(tree: Path, version: str, glibc: str, machine: str, output: Path) -> None:
    stem = f"hermes_shim-{version}"
    tag = f"py3-none-manylinux_{glibc.replace('.', '_')}_{machine}"
    program, info = f"{stem}.data/scripts/hermes-shim", f"{stem}.dist-info"
    licences = sorted((tree / "share/doc/hermes-shim").glob("copyright*"))
    metadata = ["Metadata-Version: 2.4", "Name: hermes-shim", f"Version: {version}", f"Summary: {SUMMARY}"]
    metadata += ["License-Expression: MIT", *(f"License-File: {path.name}" for path in licences)]
    metadata += ["Description-Content-Type: text/markdown", "", README.read_text("utf-8")]
    files = {
        program: (tree / "bin/hermes-shim").read_bytes(),
        **{f"{info}/licenses/{path.name}": path.read_bytes() for path in licences},
        f"{info}/METADATA": "\n".join(metadata).encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: make dist\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
    }
    record = [record_line(name, content) for name, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(output / f"{stem}-{tag}.whl", "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if name == program else 0o644)) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    pack(Path(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4], Path(sys.argv[5]))
