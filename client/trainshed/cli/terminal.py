"""Joins this terminal, or these pipes, to a command in an instance."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from trainshed.remote_command import STDOUT, RemoteCommand
from trainshed.sockets import CHUNK


def attach(command: RemoteCommand, tty: bool, stdin: bool) -> None:
    """Pass input and output on, until the command exits."""
    with _raw_terminal(command) if tty else nullcontext():
        if tty or stdin:
            threading.Thread(target=_send_input, args=[command], daemon=True).start()
        for channel, data in command.output():
            stream = sys.stdout.buffer if channel == STDOUT else sys.stderr.buffer
            stream.write(data)
            stream.flush()


def _send_input(command: RemoteCommand) -> None:
    with suppress(OSError):
        # Not through sys.stdin, whose lock this thread would still hold when Python exits.
        while data := os.read(sys.stdin.fileno(), CHUNK):
            command.write(data)
    command.end_input()


@contextmanager
def _raw_terminal(command: RemoteCommand) -> Iterator[None]:
    import termios
    import tty

    def resize(*_signal: object) -> None:
        # In a thread, since the signal may have interrupted another message.
        threading.Thread(target=command.resize, args=shutil.get_terminal_size(), daemon=True).start()

    before = termios.tcgetattr(sys.stdin)
    tty.setraw(sys.stdin, termios.TCSANOW)
    signal.signal(signal.SIGWINCH, resize)
    command.resize(*shutil.get_terminal_size())
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)
