"""The console's own copy of py-spy, a static program that reads a Python process's stacks from outside."""

import gzip
import platform
import sys
from functools import cache
from pathlib import Path

from core.programs import installed_program


def path() -> Path:
    return installed_program("py-spy", "py-spy")


def is_wanted(output: str) -> bool:
    """Return whether take.sh has asked for it, on a machine that can run this copy."""
    lines = output.splitlines()
    return sys.platform == "linux" and "needs py-spy" in lines and f"machine {platform.machine()}" in lines


@cache
def compressed() -> bytes:
    return gzip.compress(path().read_bytes(), compresslevel=6)
