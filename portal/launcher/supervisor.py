"""Keeps a few child processes running, and ends them in order."""

import ctypes
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import click

STOP_SECONDS = 10
STEADY_SECONDS = 10
MAX_RESTART_DELAY = 30
PR_SET_PDEATHSIG = 1


def _end_with_parent() -> None:
    """Have this process killed when its supervisor is, or a watcher would go on beside the next one."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


@dataclass
class Child:
    name: str
    argv: list[str]
    descriptors: tuple[int, ...] = ()
    stops_last: bool = False
    restart_delay: float = 0
    restart_at: float | None = None

    def start(self) -> None:
        # In its own session, so that Ctrl-C reaches the supervisor alone and the order of stopping holds.
        self.process = subprocess.Popen(
            self.argv,
            stdin=subprocess.DEVNULL,
            pass_fds=self.descriptors,
            start_new_session=True,
            preexec_fn=_end_with_parent,
        )
        self.started_at = time.monotonic()
        self.restart_at = None

    def revive(self) -> None:
        now = time.monotonic()
        if self.restart_at is None and self.process.poll() is not None:
            steady = now - self.started_at > STEADY_SECONDS
            self.restart_delay = 0 if steady else min(2 * self.restart_delay or 0.5, MAX_RESTART_DELAY)
            self.restart_at = now + self.restart_delay
            click.echo(
                f"The {self.name} ended with status {self.process.returncode}; restarting it.", err=True
            )
        if self.restart_at is not None and now >= self.restart_at:
            self.start()


def _stop(children: list[Child]) -> None:
    for child in children:
        child.process.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    for child in children:
        try:
            child.process.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            child.process.kill()


class Supervisor:
    def __init__(self) -> None:
        self.children: list[Child] = []

    def __enter__(self) -> Self:
        return self

    def start(self, child: Child) -> None:
        child.start()
        self.children.append(child)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """Wait during start-up, and raise if a child ends.

        It is set up wrongly, and restarting would not help.
        """
        while not condition():
            for child in self.children:
                if (status := child.process.poll()) is not None:
                    raise click.ClickException(f"The {child.name} could not start (status {status}).")
            time.sleep(0.1)

    def keep_running(self) -> None:
        while True:
            time.sleep(0.5)
            for child in self.children:
                child.revive()

    def __exit__(self, *exception: object) -> None:
        try:
            _stop([child for child in self.children if not child.stops_last])
            _stop(self.children)
        finally:  # Also after a second Ctrl-C.
            for child in self.children:
                child.process.kill()
                child.process.wait()
