"""Hosts that are short of something. Each works for root and for anyone else."""

import ctypes
import functools
import os
import resource
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.command import PROGRAM

MIB, GIB = 1 << 20, 1 << 30
SANITIZED = b"san_init" in Path(PROGRAM).read_bytes()
needs_memory_cap = pytest.mark.skipif(SANITIZED, reason="sanitizers need terabytes of address space")


def capped(memory=GIB, cpu_seconds=10, file_size=None):
    """Options for a subprocess. Passing the CPU time kills it, so no exit status is then the expected one."""
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: file_size}
    if not SANITIZED:
        limits |= {resource.RLIMIT_AS: memory, resource.RLIMIT_CPU: cpu_seconds}

    def apply():
        for name, value in limits.items():
            if value is not None:
                resource.setrlimit(name, (value, value))

    return {"preexec_fn": apply}


def without_privilege():
    """Options for a subprocess that is bound by files' modes, though it be root's."""
    drop_capability, override_modes = 24, 1
    return {"preexec_fn": lambda: os.geteuid() == 0 and ctypes.CDLL(None).prctl(drop_capability, override_modes)}


@functools.cache
def may_mount():
    return subprocess.run("unshare -rm mount -t tmpfs none /mnt", shell=True, capture_output=True).returncode == 0


def with_own_mounts(script, folder):
    """Runs a shell script, in which `lanewise` is the program, where only it sees what it mounts."""
    if not may_mount():
        pytest.skip("this system allows no private mounts")
    script = f'lanewise() {{ {shlex.quote(PROGRAM)} "$@"; }}\nset -e\n{script}'
    return subprocess.run(["unshare", "-rm", "sh", "-c", script], cwd=folder, capture_output=True, text=True,
                          timeout=120)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return result


def writes_in(process, folder):
    try:
        return any(os.readlink(path).startswith(f"{folder}/") for path in Path(f"/proc/{process.pid}/fd").iterdir())
    except OSError:
        return False


def kill_while_writing(process, folder):
    """The process is held still while it is looked at, so it cannot finish between the look and the kill."""
    def caught():
        process.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        return writes_in(process, folder) or process.send_signal(signal.SIGCONT)

    with process:
        wait_until(caught)
        process.kill()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def stuck_compiler(folder):
    """The environment for a compiler whose child never ends. That one writes its process id into `folder`/pid."""
    script = folder / "clang"
    script.write_text(f"#!/bin/sh\ntouch $TMPDIR/litter\nsleep 1000 &\necho $! > {folder}/draft\n"
                      f"mv {folder}/draft {folder}/pid\nwait\n")
    script.chmod(0o755)
    return {"LANEWISE_CLANG": str(script)}
