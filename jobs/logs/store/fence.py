"""Keeps a writer that was paused, and has been replaced meanwhile, from changing a log."""

import os
import secrets
from pathlib import Path

PREFIX = "writer-"


class Fenced(Exception):
    """Another writer has taken the log over."""


class Fence:
    """A writer's own link to a log's folder. It reaches every file through that, and the next removes it.

    Each writer makes its link before it removes the others, so at most one of two rivals keeps its own.
    """

    def __init__(self, directory: Path) -> None:
        self.path = directory / f"{PREFIX}{secrets.token_hex(8)}"
        self.path.symlink_to(".")
        names = os.listdir(directory)  # noqa: PTH208
        others = [name for name in names if name.startswith(PREFIX) and name != self.path.name]
        for name in others:
            (directory / name).unlink(missing_ok=True)
        self.took_over = bool(others)  # The last writer did not finish, and may still have a file open.

    @property
    def holds(self) -> bool:
        return os.path.lexists(self.path)

    def release(self) -> None:
        self.path.unlink(missing_ok=True)
