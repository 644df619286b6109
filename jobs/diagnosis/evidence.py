"""What the end of one instance's log says about its failure."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from jobs.diagnosis.causes import BY_CODE, CAUSES, Cause, Weight
from jobs.logs.plain import as_shown
from jobs.logs.store import Line

LINE_BYTES = 2000
DETAIL_CHARACTERS = 300
LAST_LINES = 12
MESSAGE_LINES = 8
SHOWN_LINES = 14

# One expression per sign: each starts with a literal, which is found far faster than an alternation.
_SIGNS = [
    (cause, re.compile(".{0,200}".join(map(re.escape, sign.split("*")))))
    for cause in CAUSES
    for sign in cause.signs
]
# What torch, torchrun, mpirun and srun put before a process's lines.
_PROCESS = re.compile(r"^(?:\[[\w,]{1,24}\](?:<std\w+>)?:|\d{1,5}: (?=\S|  ))* ?")
_TRACEBACK = "Traceback (most recent call last):"
_EXCEPTION = re.compile(r"(?:[A-Za-z_][\w<>]*\.)*[A-Za-z_]\w*(?=: |$)")
# A launcher's report that a child failed, and what a program says when it is told to stop.
_SAYS_NOTHING = re.compile(
    r"[\w.]*(?:ChildFailedError|SignalException|CalledProcessError|ProcessRaisedException|KeyboardInterrupt)\b"
    r"|.*killed by signal: Terminated"
)
# How torchrun, mpirun and srun begin their long reports of a child's failure.
_LAUNCHER_REPORT = re.compile(
    rb"Sending process \d+ closing signal|failed \(exitcode: -?\d+\) local_rank|Primary job +terminated"
    rb"|(?:mpirun|prterun) (?:detected|noticed) that|srun: error: "
)


class Evidence(NamedTuple):
    cause: Cause
    detail: str  # The telling line.
    line: Line
    shown: list[Line]
    raised: bool  # It is a Python exception.

    @property
    def is_fatal(self) -> bool:
        """Whether it would count even against an instance that was still running."""
        return self.raised or self.cause.weight is Weight.DECISIVE

    @property
    def is_echo(self) -> bool:
        return self.cause.weight is Weight.ECHO


class _Tail:
    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines
        self.processes: list[str] = []
        self.texts: list[str] = []
        for line in lines:
            text = as_shown(line.text[-LINE_BYTES:] if b"\r" in line.text else line.text[:LINE_BYTES])
            prefix = _PROCESS.match(text)[0] if text[:1] in "[0123456789" else ""  # type: ignore[index]
            self.processes.append(prefix.rstrip())
            self.texts.append(text[len(prefix) :])

    def signs(self, start: int, stop: int, *weights: Weight) -> Iterator[tuple[Cause, int]]:
        """The causes whose signs are in a stretch of lines, in the table's order, each with its line."""
        text = "\n".join(self.texts[start:stop]).lower()
        for cause, sign in _SIGNS:
            if cause.weight in weights and (found := sign.search(text)):
                yield cause, start + text.count("\n", 0, found.start())

    def exceptions(self) -> Iterator[tuple[int, int]]:
        """Where each Python traceback starts, and its exception's line. Processes may interleave theirs."""
        started: dict[str, list[int]] = {}
        for index, (process, text) in enumerate(zip(self.processes, self.texts, strict=True)):
            if text.endswith(_TRACEBACK):
                started.setdefault(process, []).append(index)
            elif started.get(process) and _EXCEPTION.match(text) and not text.split(":")[0].isupper():
                yield started[process].pop(), index
            elif index and self.texts[index - 1].startswith("  ") and _looks_raised(text):
                yield max(index - 4, 0), index  # A syntax error, or a traceback longer than the tail.

    def evidence(self, cause: Cause, index: int, start: int | None = None) -> Evidence:
        """`start` is where the traceback starts, if it is one."""
        raised = start is not None
        stop = index + (1 if raised else 3)
        start = max(index - 4 if start is None else start, stop - SHOWN_LINES, 0)
        detail = self.texts[index].strip()
        detail = detail if len(detail) <= DETAIL_CHARACTERS else f"{detail[:DETAIL_CHARACTERS]}…"
        return Evidence(cause, detail, self.lines[index], self.lines[start:stop], raised)

    def explain(self, start: int, index: int) -> Evidence:
        """An exception's message may go on for some lines."""
        stop = index + 1
        while stop < min(index + MESSAGE_LINES, len(self.texts)) and self._continues(index, stop):
            stop += 1
        signs = self.signs(index, stop, *Weight)
        return self.evidence(next(signs, (BY_CODE["exception"],))[0], index, start)

    def _continues(self, exception: int, index: int) -> bool:
        text = self.texts[index]
        same_process = self.processes[index] == self.processes[exception]
        return same_process and bool(text) and not (text.endswith(_TRACEBACK) or _looks_raised(text))


def _looks_raised(text: str) -> bool:
    return bool(re.match(r"[\w.]{0,200}(?:Error|Exception): ", text))


def without_launcher_report(lines: list[Line]) -> list[Line]:
    starts = (index for index, line in enumerate(lines) if _LAUNCHER_REPORT.search(line.text, 0, LINE_BYTES))
    return lines[: next(starts, None) or None]


def find_evidence(lines: list[Line]) -> Evidence | None:
    """The likeliest cause in an instance's last lines. An echo is returned only if there is nothing else."""
    tail, end = _Tail(lines), len(lines)
    for cause, index in tail.signs(0, end, Weight.DECISIVE):
        return tail.evidence(cause, index)
    raised = [
        tail.explain(*place) for place in tail.exceptions() if not _SAYS_NOTHING.match(tail.texts[place[1]])
    ]
    if own := [each for each in raised if not each.is_echo]:
        return own[-1]
    # A NaN loss does not by itself end a program, so it is no answer to a peer's failure.
    echoes = raised or [tail.evidence(*found) for found in tail.signs(0, end, Weight.ECHO)]
    for cause, index in tail.signs(0, end, Weight.ORDINARY):
        if not (echoes and cause.code == "nan_loss"):
            return tail.evidence(cause, index)
    if echoes:
        return min(echoes, key=lambda each: each.line.number)
    own_end = len(without_launcher_report(lines))
    for start in [*range(own_end)[: -LAST_LINES - 1 : -1], *range(own_end, end)[-LAST_LINES:]]:
        for cause, index in tail.signs(start, start + 1, Weight.WEAK):
            return tail.evidence(cause, index)
    return None
