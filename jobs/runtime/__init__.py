"""What runs inside an instance: the wrapper, each kind's scripts, and the program that fetches code."""

from functools import cache
from importlib.resources import files

BY_SIGNAL = 128  # A shell reports death by signal N as this plus N.


@cache
def script(path: str) -> str:
    return files(__name__).joinpath(path).read_text(encoding="utf-8")
