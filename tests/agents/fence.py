"""fence.py BINARY AGENTS COMMAND...: runs COMMAND where it can do no harm.

The system is read-only, /dev holds no disk, the only network is loopback, no other process is in
sight, and the user is not root. Bubblewrap would do all that, but it sets `no_new_privs`, which
most users run without.

Inside, the binary, the agents and the tests are under /mnt, and /mnt/home is writable.
"""

import ctypes
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

USER = 54321
HOME = "/mnt/home/user"
DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE, READ_ONLY = 442, -100, 0x8000, 1
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def mount(*args: str, **options: object) -> None:
    subprocess.run(["mount", "--no-mtab", "--no-canonicalize", *args], check=True, **options)


def new_folder(path: str, mode: str = "1777") -> None:
    os.makedirs(path, exist_ok=True)
    mount("-t", "tmpfs", "-o", f"mode={mode}", "tmpfs", path)


def show(source: int, path: str) -> None:
    """Puts an open file or folder at `path`, though its own name may be covered by now."""
    name = f"/proc/self/fd/{source}"
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if not os.path.exists(path):
        Path(path).mkdir() if os.path.isdir(name) else Path(path).touch()
    mount("--bind", name, path, pass_fds=[source])
    os.close(source)


def make_all_read_only() -> None:
    attributes = struct.pack("4Q", READ_ONLY, 0, 0, 0)
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.syscall(MOUNT_SETATTR, AT_FDCWD, b"/", AT_RECURSIVE, attributes, ctypes.c_size_t(len(attributes))):
        sys.exit(f"cannot make the system read-only, which needs Linux 5.12: {os.strerror(ctypes.get_errno())}")


def build(binary: str, agents: str) -> None:
    make_all_read_only()
    kept = {"/mnt/bin/hermes-shim": binary, "/mnt/agents": agents, "/mnt/tests": os.path.dirname(__file__)}
    kept.update({f"/dev/{name}": f"/dev/{name}" for name in DEVICES})
    opened = {path: os.open(source, os.O_PATH) for path, source in kept.items()}
    mount("-t", "proc", "proc", "/proc")
    for path in ("/mnt", "/dev"):
        new_folder(path, "755")
    for path, source in opened.items():
        show(source, path)
    # The packs list this name as one that needs privileges.
    shutil.copy("/bin/grep", "/mnt/bin/podman")
    for path in ("/mnt/home", "/tmp", "/var/tmp", "/run", "/dev/shm"):
        new_folder(path)
    os.mkdir("/dev/pts")
    mount("-t", "devpts", "-o", "newinstance,ptmxmode=666", "devpts", "/dev/pts")
    links = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}
    for name, target in links.items():
        os.symlink(target, f"/dev/{name}")
    # ssh takes the home folder from here.
    Path("/mnt/passwd").write_text(f"root:x:0:0::/root:/bin/sh\nuser:x:{USER}:{USER}::{HOME}:/bin/bash\n")
    mount("--bind", "/mnt/passwd", "/etc/passwd")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", IFF_UP))


def main(args: list[str]) -> None:
    if args[0] not in ("--as-root", "--as-user"):
        is_root = os.geteuid() == 0
        unshare = ["unshare", "--net", "--pid", "--ipc", "--uts", "--mount", "--kill-child"]
        unshare += [] if is_root else ["--map-root-user"]
        way = "--as-root" if is_root else "--as-user"
        os.execvp("unshare", [*unshare, sys.executable, "-B", os.path.abspath(__file__), way, *args])
    way, binary, agents, *command = args
    build(binary, agents)
    os.chdir("/mnt/tests")
    if way == "--as-root":
        become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups", "--"]
    else:
        become = ["unshare", f"--map-user={USER}", f"--map-group={USER}", "--"]
    env = {"PATH": f"/mnt/bin:/mnt/agents/bin:{os.environ['PATH']}", "HOME": HOME, "LANG": "C.UTF-8"}
    first = subprocess.Popen([*become, *command], env=env).pid
    # As the namespace's first process, this one must collect the orphans.
    while (ended := os.wait())[0] != first:
        pass
    sys.exit(os.waitstatus_to_exitcode(ended[1]))


if __name__ == "__main__":
    main(sys.argv[1:])
