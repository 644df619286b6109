"""From an error's text to its cause, and to the lines that show it."""

import re
from dataclasses import dataclass, replace

from jobs.logs.diagnosis.causes import BY_CODE, Cause, cause_in
from jobs.logs.diagnosis.errors import Error, Fatality
from jobs.logs.diagnosis.printed import SECOND, Printed
from jobs.logs.store import Line

DETAIL_CHARACTERS = 300
SHOWN_LINES = 14
MESSAGE_LINES = 40  # Of an error, in which its cause is looked for.
WARNED_WITHIN = 7 * SECOND

# Warnings in which a library explains the vague error that it is about to raise.
_WARNING = re.compile(r".*NCCL WARN |NVRM: Xid|ERROR: Unexpected bus error|\[ERROR\] (?:HCCL|RUNTIME|DRV)\(")
_VAGUE = re.compile(r"[NH]CCL|unknown error|unspecified launch failure|DataLoader worker|error code is")
_NEVER_A_DRIVERS = re.compile(r"(?:Key|Value|Assertion|Type|Index|Name|Attribute)Error\b")
_TIMEOUT = re.compile(r"time[sd]? ?out\b|DEADLINE_EXCEEDED|TimeoutError|EI000[26]", re.I)
_PROCESS_RANK = re.compile(r"(?:\[rank|,|^)(\d+)(?:\]|:)")


@dataclass(frozen=True)
class Evidence:
    cause: Cause
    time: int
    detail: str = ""  # The telling line.
    line: Line | None = None
    shown: tuple[Line, ...] = ()
    certain: bool = False  # A process surely died of it, even if its instance had not ended yet.
    timed_out: bool = False
    process: int | None = None  # Its number in the whole job, if the log says.
    host: str = ""  # Where mpirun or srun ran it.


def cause_of(error: Error, lines: list[Printed]) -> Cause:
    message = _text(error, lines)
    cause = cause_in(message)
    if (not cause or cause.secondary) and _VAGUE.search(message):
        since = lines[error.start].time - WARNED_WITHIN
        before = (each.text for each in lines[: error.start] if each.time >= since)
        cause = cause_in("\n".join([message, *filter(_WARNING.match, before)]))
    if cause and not (cause.infrastructure and _NEVER_A_DRIVERS.match(message)):
        return cause
    return BY_CODE["exception" if error.raised else "exit_message"]


def explain(error: Error, lines: list[Printed]) -> Evidence:
    named, cause = _most_telling([(each, cause_of(each, lines)) for each in (*error.earlier, error)])
    signed = (n for n in _telling_lines(named, lines) if cause.signs and cause_in(lines[n].text) is cause)
    key = next(signed, named.index)
    text = lines[key].text.strip(" |").removeprefix("what():").strip()
    if not named.raised and lines[key + 1].text.strip("-"):  # Open MPI wraps its sentences.
        text = f"{text} {lines[key + 1].text.strip()}"
    shown = [lines[n] for n in named.indexes(lines) if n <= key + 2]
    # Without a rank's prefix, it may have been a helper process that died.
    certain = error.fatality is Fatality.CERTAIN and bool(lines[error.index].process)
    timed_out = bool(_TIMEOUT.search(_text(named, lines)))
    return replace(quote(cause, lines[key], text, shown), certain=certain, timed_out=timed_out)


def quote(cause: Cause, key: Printed, text: str, shown: list[Printed]) -> Evidence:
    detail = text if len(text) <= DETAIL_CHARACTERS else f"{text[:DETAIL_CHARACTERS]}…"
    process = int(found[1]) if (found := _PROCESS_RANK.search(key.process)) else None
    lines = tuple(each.line for each in shown[-SHOWN_LINES:])
    return Evidence(cause, key.time, detail, key.line, lines, process=process)


def _most_telling(chain: list[tuple[Error, Cause]]) -> tuple[Error, Cause]:
    """Return the last of chained exceptions, unless it only follows from an earlier one."""
    first, last = chain[0][1], chain[-1][1]
    if first.secondary:
        return chain[0]
    if last.secondary or last.code == "exception":
        for error, cause in reversed(chain[:-1]):
            if cause.signs and not (cause.commonplace or cause.secondary):
                return error, cause
    return chain[0] if last.secondary else chain[-1]


def _telling_lines(error: Error, lines: list[Printed]) -> list[int]:
    return [error.index, *(n for n in error.message[:MESSAGE_LINES] if not lines[n].is_info)]


def _text(error: Error, lines: list[Printed]) -> str:
    return "\n".join(lines[n].text for n in _telling_lines(error, lines))
