"""Reads the #SBATCH lines of a batch script, by sbatch's own rules. It runs nothing."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from django.utils.translation import gettext as _

PREFIX = re.compile(r"#(?:SBATCH|SLURM)(?=\s|$|-)")
INDENTED = re.compile(r"\s+#SBATCH\s+-")
PIECE = re.compile(r"""(\s+)|\\(.?)|"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s\\"'#]+)|(.)""")
# fmt: off
SHORT = {
    "A": "account", "a": "array", "B": "extra-node-info", "b": "begin", "C": "constraint",
    "c": "cpus-per-task", "D": "chdir", "d": "dependency", "e": "error", "F": "nodefile", "G": "gpus",
    "H": "hold", "i": "input", "J": "job-name", "k": "no-kill", "L": "licenses", "M": "clusters",
    "m": "distribution", "N": "nodes", "n": "ntasks", "O": "overcommit", "o": "output", "p": "partition",
    "Q": "quiet", "q": "qos", "S": "core-spec", "s": "oversubscribe", "t": "time", "v": "verbose",
    "W": "wait", "w": "nodelist", "x": "exclude",
}
# Their value, if they have one, is never the next word.
SWITCHES = {
    "contiguous", "exclusive", "get-user-env", "hold", "ignore-pbs", "nice", "no-kill", "no-requeue",
    "overcommit", "oversubscribe", "parsable", "propagate", "quiet", "reboot", "requeue", "spread-job",
    "test-only", "use-min-nodes", "verbose", "wait",
}
# Older names, and the abbreviations that are common in scripts.
ALIASES = {
    "workdir": "chdir", "tasks-per-node": "ntasks-per-node", "tasks": "ntasks", "out": "output",
    "err": "error", "job": "job-name", "part": "partition",
}
# fmt: on
ARRAY_INDEX = "SLURM_ARRAY_TASK_ID"
MEGABYTES = {"k": 1 / 1024, "": 1, "m": 1, "g": 1024, "t": 1024**2}


@dataclass(frozen=True)
class Directive:
    name: str  # The long option, without its dashes.
    value: str
    line: int

    def __str__(self) -> str:
        return f"--{self.name}={self.value}" if self.value else f"--{self.name}"


@dataclass(frozen=True)
class DirectiveError:
    line: int
    message: str


@dataclass(frozen=True)
class Header:
    directives: list[Directive]
    problems: list[DirectiveError]  # sbatch would refuse the script for each of these.
    late: list[int]  # Lines that sbatch does not read, because a command comes before them.
    indented: list[int]  # Lines that it takes for comments.

    @property
    def options(self) -> dict[str, Directive]:
        """By name. Of two with the same name, the later one counts."""
        return {each.name: each for each in self.directives}


def parse(script: str) -> Header:
    header = Header([], [], [], [])
    reading = True
    for number, line in enumerate(re.split(r"\r\n?|\n", script.removeprefix("\ufeff")), 1):
        if prefix := PREFIX.match(line):
            if reading:
                read_line(line[prefix.end() :], number, header)
            else:
                header.late.append(number)
        elif INDENTED.match(line):
            header.indented.append(number)
        elif line.strip() and not line.lstrip().startswith("#"):
            reading = False
    return header


def read_line(text: str, number: int, header: Header) -> None:
    try:
        header.directives.extend([Directive(name, value, number) for name, value in options(words(text))])
    except ValueError as problem:
        header.problems.append(DirectiveError(number, str(problem)))


def words(text: str) -> list[str]:
    """Split a directive. Unlike in a shell, `#` starts a comment even in a word, and `$NAME` is text."""
    found: list[list[str]] = [[]]
    for piece in PIECE.finditer(text):
        space, escaped, double_quoted, single_quoted, plain, other = piece.groups()
        if other == "#":
            break
        if other:
            raise ValueError(_("A quote is not closed."))
        if space:
            found.append([])
        else:
            found[-1].append(
                escaped or single_quoted or plain or re.sub(r"\\(.)", r"\1", double_quoted or "")
            )
    return ["".join(pieces) for pieces in found if pieces]


def options(arguments: list[str]) -> Iterator[tuple[str, str]]:
    waiting = arguments[::-1]
    while waiting:
        word = waiting.pop()
        if word.lower() in ("hetjob", "packjob"):
            yield "hetjob", ""
            continue
        if long := re.fullmatch(r"--([A-Za-z][\w-]*)(?:=(.*))?", word):
            name, value = ALIASES.get(long[1], long[1]), long[2]
        elif word.startswith("-") and word[1:2] in SHORT:
            name, value = SHORT[word[1]], word[2:] or None
        else:
            raise ValueError(_("“%(word)s” is not an option. Write each as --name=value.") % {"word": word})
        if value is None and name not in SWITCHES:
            if not waiting or waiting[-1].startswith("--"):
                raise ValueError(_("%(word)s needs a value.") % {"word": word})
            value = waiting.pop()
        yield name, value or ""


def count(text: str) -> int | None:
    """Read a whole number above zero, or the lower end of a range such as 2-4."""
    match = re.fullmatch(r"([0-9]{1,9})(?:-[0-9]{1,9})?", text)
    return (match and int(match[1])) or None


def array(text: str) -> tuple[list[range], int | None] | None:
    """Read 0-15:4,20%2 as its indexes and how many may run at once. None if it is no such text."""
    part = r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?"
    listed, _percent, limit = text.replace("[", "").replace("]", "").replace(" ", "").partition("%")
    found = [re.fullmatch(part, each) for each in listed.split(",")]
    ranges = [range(int(each[1]), int(each[2] or each[1]) + 1, int(each[3] or 1)) for each in found if each]
    is_readable = all(found) and all(ranges) and re.fullmatch(r"[0-9]{0,9}", limit)
    return (ranges, int(limit or 0) or None) if is_readable else None


def seconds(text: str) -> int | None:
    """Read M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. No limit is 0, and what is not a time is None."""
    if text.lower() in ("infinite", "unlimited", "-1"):
        return 0
    match = re.fullmatch(r"(?:([0-9]{1,6})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})", text)
    if not match:
        return None
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    return int(match[1] or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))


def megabytes(text: str) -> int | None:
    """Read 4096 or 4G as MiB. All of a node's memory is 0."""
    match = re.fullmatch(r"([0-9]{1,12})(?:([kmgt])b?)?", text.lower())
    return math.ceil(int(match[1]) * MEGABYTES[match[2] or ""]) if match else None


def cards(directive: Directive) -> int | None:
    """Return the GPUs, of any model, in --gres=gpu:a100:4 or --gpus-per-node=a100:4."""
    total = 0
    for item in directive.value.lower().split(","):
        parts = item.removeprefix("gres:").removeprefix("gres/").split(":")
        if directive.name != "gres":
            total += count(parts[-1]) or 0
        elif parts[0] == "gpu" and parts[-1] != "0":
            total += count(parts[-1]) or 1
    return total or None
