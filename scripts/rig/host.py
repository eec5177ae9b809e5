# SPDX-License-Identifier: GPL-2.0-only
"""Processes and locks on the host."""

import fcntl
import os
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from .errors import RigError

# The parent-death signal follows the thread that forked, so all children come
# from one thread that lives as long as the interpreter.
_parent = ThreadPoolExecutor(max_workers=1)


def spawn(argv: Sequence[str], stdin: int = subprocess.DEVNULL,
          stdout: int | IO[bytes] = subprocess.DEVNULL,
          stderr: IO[bytes] | None = None,
          pass_fds: Sequence[int] = ()) -> "subprocess.Popen[bytes]":
    """Start a process that dies with this one, however this one dies."""
    def start() -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *argv], stdin=stdin,
            stdout=stdout, stderr=stderr, pass_fds=pass_fds,
            start_new_session=True)

    return _parent.submit(start).result()


def output(*argv: str | Path, timeout: float = 600) -> str:
    """Run a command, with its stderr on ours, and return its stdout."""
    path = os.environ["PATH"] + ":/usr/sbin:/sbin"
    done = subprocess.run(argv, stdout=subprocess.PIPE, text=True,
                          env={**os.environ, "PATH": path}, timeout=timeout)
    if done.returncode:
        command = " ".join(map(str, argv))
        raise RigError(f"{command}: status {done.returncode}\n{done.stdout}")
    return done.stdout.strip()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs away from path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
