"""What a launcher or a shell reported about the end of the processes that it started."""

import re
from signal import SIGTERM, Signals
from typing import NamedTuple

from jobs.logs.diagnosis.printed import Printed

# A negative `code` is a signal, as Python gives it.
_EXITS = [
    re.compile(pattern)
    for pattern in (
        r"failed \(exitcode: (?P<code>-?\d+)\) local_rank",  # torchrun
        r"\[launch\.py:\d+:\w+\] .* exits with return code = (?P<code>-?\d+)",  # DeepSpeed
        r"Child process with PID \d+ terminated with code (?P<code>-?\d+)",  # Lightning
        r"\] Worker process \d+ exit with exception\. Error code: (?P<code>-?\d+)",  # msrun
        r"ProcessExitedException: process \d+ terminated with "
        r"(?:signal (?P<name>\w+)|exit code (?P<code>\d+))",
        r"noticed that process rank (?P<process>\d+) with PID \d+ on node (?P<host>\S+) exited"
        r"(?: on signal (?P<signal>\d+))?",  # mpirun
        r"^ +Process name: \[.*,(?P<process>\d+)\]$",
        r"^MPI_ABORT was invoked on rank (?P<process>\d+)",
        r"^srun: error: (?P<host>\S+): tasks? (?P<process>\d+)\S*: "
        r"(?:Exited with exit code (?P<code>\d+)|(?P<words>[A-Za-z ]+))",
    )
]
_ACCELERATE_EXIT = re.compile(
    r"CalledProcessError: .*(?:died with <Signals\.(?P<name>\w+)|non-zero exit status (?P<code>\d+))"
)
_ACCELERATE_FRAME = re.compile(r'File ".*accelerate/commands/launch\.py", line \d+, in simple_launcher')
_WORDS = {
    "Segmentation fault": Signals.SIGSEGV,
    "Killed": Signals.SIGKILL,
    "Out Of Memory": Signals.SIGKILL,
    "Aborted": Signals.SIGABRT,
    "Bus error": Signals.SIGBUS,
    "Illegal instruction": Signals.SIGILL,
    "Floating point exception": Signals.SIGFPE,
    "Terminated": SIGTERM,
}
_SHELL_NOTICE = re.compile(rf"^(?:\S+: line \d+: +\d+ )?(?P<words>{'|'.join(_WORDS)})(?:$| \(core| {{2}})")
_ENDS_OTHERS = re.compile(
    r"Sending process \d+ closing signal|\[launch\.py:\d+:\w+\] Killing subprocess"
    r"|Terminating process \d+ via|^Primary job +terminated|^\w+ detected that one or more processes"
    r"|^srun: (?:Terminating|Job step aborted)"
)
_FAILED_RANK = re.compile(r"^ +rank +: (\d+) \(local_rank.*\n +exitcode +: (-?\d+)", re.M)
_OWN_EXCEPTION = re.compile(
    r"[\w.]*(?:ChildFailedError|SignalException|ProcessExitedException)\b"
    r"|RuntimeError: Distributed job exited with exception"
)


class Exit(NamedTuple):
    at: int  # The index of the line that tells of it.
    code: int | None
    signal: int | None
    process: int | None  # Its number in the whole job, where the launcher starts processes on other hosts.
    host: str
    by_shell: bool


class LauncherReport(NamedTuple):
    start: int  # The index of its first line.
    earliest: int  # Lines before this index are of processes that an earlier report has dealt with.
    exit: Exit  # Of the process that failed first.
    several: bool  # There were other processes, so lines may be interleaved.
    failed_ranks: dict[int, int]  # torchrun's exit codes by process rank, without those that it ended itself.


def is_launchers_exception(lines: list[Printed], start: int, index: int) -> bool:
    """Return whether a traceback only says that a child has failed, or that the launcher was told to stop."""
    in_accelerate = any(_ACCELERATE_FRAME.search(each.text) for each in lines[start:index])
    return in_accelerate or bool(_OWN_EXCEPTION.match(lines[index].text))


def last_report(lines: list[Printed]) -> LauncherReport | None:
    """Return None if there is no report, or if the command went on after it."""
    went_on = next((index for index in reversed(range(len(lines))) if lines[index].is_progress), -1)
    exits = [found for index in range(went_on + 1, len(lines)) if (found := _exit_at(lines, index))]
    if not (exits := [each for each in exits if each.signal != SIGTERM]):
        return None
    # srun and mpirun report each process as it ends. The others report once for each start.
    relayed = [each for each in exits if each.process is not None]
    first = relayed[0] if relayed else ([each for each in exits if not each.by_shell] or exits)[-1]
    earliest = max((each.at + 1 for each in exits if each.at < first.at), default=0)
    ending = [i for i in range(max(earliest, went_on + 1), first.at) if _ENDS_OTHERS.search(lines[i].text)]
    summary = "\n".join(each.text for each in lines[first.at :])
    ranks = {int(rank): int(code) for rank, code in _FAILED_RANK.findall(summary)}
    failed = {rank: code for rank, code in ranks.items() if code != -SIGTERM}
    several = bool(ending or relayed) or len(ranks) > 1
    return LauncherReport(min(ending, default=first.at), earliest, first, several, failed)


def _exit_at(lines: list[Printed], index: int) -> Exit | None:
    text = lines[index].text
    found = next(filter(None, (pattern.search(text) for pattern in _EXITS)), None)
    if not found and (found := _ACCELERATE_EXIT.search(text)):
        found = found if is_launchers_exception(lines, max(index - 6, 0), index) else None
    if not (found := found or _SHELL_NOTICE.match(text)):
        return None
    parts = {name: value for name, value in found.groupdict().items() if value}
    code = int(parts["code"]) if "code" in parts else None
    signal = (
        (-code if code and code < 0 else None)
        or int(parts.get("signal", 0))
        or Signals.__members__.get(parts.get("name", ""))
        or _WORDS.get(parts.get("words", "").strip())
    )
    process = int(parts["process"]) if "process" in parts else None
    return Exit(index, code, signal, process, parts.get("host", ""), found.re is _SHELL_NOTICE)
