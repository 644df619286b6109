"""Log text without a terminal's control codes, for whatever reads it rather than shows it."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?")


def without_escapes(data: bytes) -> str:
    return _ESCAPE.sub("", data.decode(errors="replace"))


def as_shown(data: bytes) -> str:
    """One line; of a progress bar, its last frame."""
    return without_escapes(data).rstrip().rpartition("\r")[2].replace("\0", "␀")
