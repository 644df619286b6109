"""Generated addresses must never be dialled, nor generated commands run."""

import errno
import os
import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest

from jobs.planning import shell

WAYS_OUT = {
    socket.socket: ["connect", "connect_ex", "sendto"],
    socket: ["getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr"],
    os: ["system", "fork", "posix_spawn", "posix_spawnp", "execv", "execve"],
}


def refuse(*_arguments, **_options):
    raise ConnectionRefusedError(errno.ECONNREFUSED, "The test allows no connection and no process")


def only_parsers(execute):
    """They read a command, and run none of it."""
    parsers = [[shell.shfmt(), "--language-dialect", "bash", "--to-json"], ["bash", "-O", "extglob", "-n"]]
    return lambda self, args, *more: execute(self, args, *more) if args[4:] in parsers else refuse()


@contextmanager
def sealed():
    """Open the database first. To the console, every other server then looks as if it were down."""
    earlier = set(threading.enumerate())
    with pytest.MonkeyPatch.context() as patch:
        for owner, names in WAYS_OUT.items():
            for name in names:
                patch.setattr(owner, name, refuse)
        patch.setattr(subprocess.Popen, "_execute_child", only_parsers(subprocess.Popen._execute_child))
        try:
            yield
        finally:
            # Pre-flight does not wait for a slow check, which must not go on once the seal is lifted.
            for thread in set(threading.enumerate()) - earlier:
                if thread.name.startswith("preflight"):
                    thread.join()
