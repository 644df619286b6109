"""Log text without a terminal's control codes, for whatever reads it rather than shows it."""

import re

ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?"
_ESCAPE = re.compile(ESCAPE)
# From the end of the bar on: its count, clocks, rate and figures. No newline follows them.
_RICH_FRAME = re.compile(
    r"[━╸╺] +(?:\d+/[\d?-]+|\d+%)"
    r"(?: +(?:[-\d]+:[-\d]{2}:[-\d]{2}|•|[\d.]+it/s|[\w/.@-]+: (?:-?[\d.]+(?:e[-+]\d+)?|nan)))*+ *"
)


def without_escapes(data: bytes) -> str:
    return _ESCAPE.sub("", data.decode(errors="replace"))


def as_shown(data: bytes) -> str:
    """Return a line as a terminal shows it: a bar's last frame, or what follows a frame of rich's."""
    text = without_escapes(data).rstrip().rpartition("\r")[2].replace("\0", "␀")
    frame = _RICH_FRAME.search(text) if "━" in text else None
    return text[frame.end() :] or text if frame else text
