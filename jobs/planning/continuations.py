"""Finds backslashes that were meant to continue a line, but escape a space or a `#` instead."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from jobs.planning import shell

# In a word that is not quoted there: at its start, at its end, or before a comment.
STRAY = re.compile(r"^\\(?=[\s#])|(?<!\\)\\(?=[^\S\n]$)|(?<!\\)\\(?=[^\S\n]#[^'\"]*$)")
REST_OF_LINE = re.compile(r"[^\S\n]*+(#[^\n]*+)?(?=\n|\Z)")
SPACES = re.compile(r"[^\S\n]*")
LAUNCHERS = {"torchrun", "accelerate", "deepspeed", "msrun", "horovodrun", "mpirun", "mpiexec", "srun"}
# For these a space or a # is an argument like any other.
TEXT_TOOLS = {
    "echo",
    "printf",
    "tr",
    "cut",
    "sed",
    "awk",
    "grep",
    "paste",
    "sort",
    "column",
    "read",
    "[",
    "test",
}
TAKES_A_SPACE = re.compile(r"-.*(sep|delim|pad|prefix|suffix|char)", re.IGNORECASE)


@dataclass(frozen=True)
class Stray:
    start: int  # From the backslash
    end: int  # to the end of the spaces or the comment behind it.
    ends_line: bool
    certain: bool  # It cannot have been meant.


def strays(text: str) -> Iterator[Stray]:
    for command in shell.commands(text):
        if command.program in TEXT_TOOLS:
            continue
        places = [
            word.start + found.start()
            for before, word in zip(command.words, command.words[1:], strict=False)
            if (found := STRAY.search(word.text)) and not TAKES_A_SPACE.match(before.text)
        ]
        for start in places:
            if stray := classify(text, command, start, several=len(places) > 1):
                yield stray


def classify(text: str, command: shell.SimpleCommand, start: int, several: bool) -> Stray | None:
    launches = command.program in LAUNCHERS or (
        command.program.startswith("python") and "torch.distributed" in text[command.words[0].start : start]
    )
    if rest := REST_OF_LINE.match(text, start + 1):
        following = text[rest.end() + 1 : rest.end() + 200].partition("\n")[0]
        own_line = text[text.rfind("\n", 0, command.words[0].start) + 1 : start]
        goes_on = following.lstrip().startswith("-") or indent(following) > indent(own_line)
        certain = bool(following.strip()) and (launches or goes_on)
        is_argument = text[start + 1] == "#" and not goes_on  # Such as \#ff0000.
        return None if is_argument else Stray(start, rest.end(), True, certain)
    # Lines that were joined into one, as a web page or a PDF gives them.
    spaces = SPACES.match(text, start + 1)
    assert spaces
    before_option = text.startswith("-", spaces.end())
    return Stray(start, spaces.end(), False, before_option and (launches or several))


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def mended(text: str) -> str:
    """Return the text with a line break straight after each stray backslash, if any is certain."""
    found = sorted(strays(text), key=lambda stray: stray.start)
    if not any(stray.certain for stray in found):
        return text
    pieces, position = [], 0
    for stray in found:
        if stray.start >= position:
            continues = "\\" if stray.ends_line else "\\\n  "
            pieces += [text[position : stray.start], continues if text[stray.end :].strip() else ""]
            position = stray.end
    return "".join(pieces) + text[position:]
