"""Prints the licences of the crates in the program, which a copy of it must carry.

usage: cargo metadata --format-version 1 --filter-platform TARGET | notices.py
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)


def linked_crates(metadata: dict[str, Any]) -> list[dict[str, Any]]:
    """All that the workspace depends on, but for its own crates and what only builds or tests it."""
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    reached, next_up = set(), list(metadata["workspace_members"])
    while next_up:
        crate = next_up.pop()
        if crate not in reached:
            reached.add(crate)
            next_up += [edge["pkg"] for edge in edges[crate] if any(not use["kind"] for use in edge["dep_kinds"])]
    return [crate for crate in metadata["packages"] if crate["id"] in reached and crate["source"]]


def main() -> None:
    users: dict[str, list[str]] = {}
    for crate in linked_crates(json.load(sys.stdin)):
        files = sorted(Path(crate["manifest_path"]).parent.iterdir())
        texts = [path.read_text("utf-8", "replace") for path in files if path.is_file() and LICENCE_FILE.match(path.name)]
        for text in texts or [f"Licensed under {crate['license']}. See {crate['repository']}"]:
            users.setdefault(text.strip(), []).append(f"{crate['name']} {crate['version']}")
    for text, crates in users.items():
        sys.stdout.buffer.write(f"==== {', '.join(crates)}\n\n{text}\n\n".encode())


if __name__ == "__main__":
    main()
