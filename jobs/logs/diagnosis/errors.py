"""Finds the errors in a log: Python's exceptions, C++'s, and Open MPI's boxed messages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from jobs.logs.diagnosis.launchers import is_launchers_exception
from jobs.logs.diagnosis.printed import SECOND, Printed

SAME_WRITE = SECOND // 20
COMMUNICATION_LINES = 12

_TRACEBACK = "Traceback (most recent call last)"
_RAISED = re.compile(r"(?:  \| )?(?![A-Z]+:|wandb:)(?:[A-Za-z_][\w<>]*\.)*[A-Za-z_]\w*(?:: |:?$)")
_NAMED_ERROR = re.compile(r"(?!nccl)[\w.]{0,200}[a-zA-Z](?:Error|Exception): ")
_NATIVE = re.compile(
    r" +what\(\): |F\d{4} [\d:.]+ |.{0,120}(?:Watchdog caught collective operation timeout"
    r"|watchdog thread terminated with exception)"
)
# mpirun gives up on these, with a list of guesses.
_NO_MPI_DAEMON = re.compile(r"MPI agent: cannot |\S*sh: .{0,200}(?:orted|prted): (?:command )?not found")
_OUTERMOST_FRAME = re.compile(r"\bin (?:<module>|_run_module_as_main)")
_HARMLESS = re.compile(
    r"Exception (?:ignored|in thread)|Error in atexit|--- Logging error|Error in sys\.exce"
)
_LINK = re.compile(
    r"The above exception was the direct cause|During handling of the above exception"
    r"|-- Process \d+ terminated with the following error"
)
_ONE_LINE_ONLY = re.compile(r"\w*(?:ModuleNotFoundError|KeyError|FileNotFoundError|ZeroDivisionError): ")
_OF_COMMUNICATION = re.compile(r"[NH]CCL|Dist\w+Error")
_MAY_GO_ON = re.compile(r":$|CUDA|NPU|[NH]CCL|Dist\w+Error")
_OF_SHELL = re.compile(r"\S*sh: ")
_BOX = "-" * 74


class Fatality(IntEnum):
    """How likely an error is to have ended its process, by its form alone."""

    HARMLESS = 0  # Python says that it ignored it, or it is only a launcher's.
    POSSIBLE = 1
    LIKELY = 2  # It came up through several frames, as far as the main module.
    CERTAIN = 3  # Only an uncaught one is printed in this form.


@dataclass
class Error:
    start: int  # The index of its first line, such as "Traceback".
    index: int  # Of the line that names it.
    fatality: Fatality
    raised: bool = True  # It is an exception, not a message.
    message: list[int] = field(default_factory=list)  # The indexes of its further lines.
    earlier: "list[Error]" = field(default_factory=list)  # Those that led to it, the first one first.

    @property
    def end(self) -> int:
        return max(self.message, default=self.index)

    def indexes(self, lines: list[Printed]) -> list[int]:
        """Return those of all its lines, without other processes' that lie between them."""
        traceback = (
            n for n in range(self.start, self.index) if lines[n].process == lines[self.index].process
        )
        return [*traceback, self.index, *self.message]


def find_errors(lines: list[Printed]) -> list[Error]:
    """Return them in the order of their lines. A chain of exceptions counts as its last one."""
    errors = list(_each_error(lines))
    starts = {each.start for each in errors} | {each.index for each in errors}
    latest: dict[str, Error] = {}
    linked = set()
    for error in errors:
        error.message = error.message or list(_message(lines, error, starts))
        process = lines[error.index].process
        if (before := latest.get(process)) and _follows_from(lines, error, before):
            error.earlier, error.fatality = [*before.earlier, before], _of_chain(error, before)
            linked.add(before.index)
        latest[process] = error
    return [each for each in errors if each.index not in linked]


def _each_error(lines: list[Printed]) -> Iterator[Error]:
    open_tracebacks: dict[str, list[int]] = {}  # By process: unprefixed ones may interleave theirs.
    box = None
    for index, each in enumerate(lines):
        text, started = each.text, open_tracebacks.setdefault(each.process, [])
        if _TRACEBACK in text and not text.startswith("  traceback"):
            started.append(index)
        elif started and _RAISED.match(text):
            yield _exception(lines, started.pop(), index)
        elif _NATIVE.match(text) or _NO_MPI_DAEMON.match(text):
            yield Error(index, index, Fatality.CERTAIN)
        elif _NAMED_ERROR.match(text):  # A syntax error, or one whose traceback is not in these lines.
            harmless = is_launchers_exception(lines, index, index)
            yield Error(index, index, Fatality.HARMLESS if harmless else Fatality.POSSIBLE)
        elif text == _BOX and box is None:
            box = index
        elif text == _BOX and box is not None:
            fatality = Fatality.HARMLESS if lines[box + 1].is_noise else Fatality.POSSIBLE
            yield Error(box, box + 1, fatality, raised=False, message=list(range(box + 2, index + 1)))
            box = None


def _exception(lines: list[Printed], start: int, index: int) -> Error:
    own = [each.text for each in lines[start:index] if each.process == lines[index].process]
    frames = [text for text in own if re.match(r'[ |]+File "|│ \S+:\d+ in ', text)]
    if start > 0 and _HARMLESS.match(lines[start - 1].text):
        return Error(start - 1, index, Fatality.HARMLESS)
    if is_launchers_exception(lines, start, index) or lines[index].text == "KeyboardInterrupt":
        return Error(start, index, Fatality.HARMLESS)
    if "[rank" in lines[index].process:  # torch.distributed's hook for uncaught exceptions adds it.
        return Error(start, index, Fatality.CERTAIN)
    # Optional imports are often tried, and their errors printed, in the main module itself.
    optional = lines[index].text.startswith(("ImportError", "ModuleNotFoundError"))
    likely = len(frames) > 1 and _OUTERMOST_FRAME.search(frames[0]) and not optional
    return Error(start, index, Fatality.LIKELY if likely else Fatality.POSSIBLE)


def _message(lines: list[Printed], error: Error, starts: set[int]) -> Iterator[int]:
    """Yield the lines of an error's message. NCCL and HCCL give their real cause some lines further on."""
    first = previous = lines[error.index]
    if _ONE_LINE_ONLY.match(first.text):
        return
    sure_until = error.index + (COMMUNICATION_LINES if _OF_COMMUNICATION.search(first.text) else 0)
    for index in range(error.index + 1, len(lines)):
        each = lines[index]
        if each.process not in (first.process, ""):
            continue
        late = index > sure_until and each.time - previous.time > SAME_WRITE
        if late or index in starts or each.is_progress or each.frames or _OF_SHELL.match(each.text):
            return
        plain = previous is first and each.text[:1].strip() and not _MAY_GO_ON.search(first.text)
        if error.fatality is Fatality.POSSIBLE and plain:  # More likely the next thing that the program said.
            return
        if error.fatality is not Fatality.HARMLESS and each.is_epilogue and index > sure_until:
            return
        yield index
        previous = each


def _follows_from(lines: list[Printed], error: Error, before: Error) -> bool:
    between = [each.text for each in lines[before.index + 1 : error.start] if each.text]
    if before.fatality is Fatality.HARMLESS and not between:
        return False
    of_child = "CalledProcessError" in lines[error.index].text and error.start - before.end <= 1
    return (
        bool(between and _LINK.match(between[-1]))
        or lines[error.start].text.startswith("Original Traceback")
        or (of_child and Fatality.HARMLESS not in (error.fatality, before.fatality))
    )


def _of_chain(error: Error, before: Error) -> Fatality:
    if Fatality.HARMLESS in (error.fatality, before.fatality):
        return Fatality.HARMLESS
    return max(error.fatality, before.fatality)
