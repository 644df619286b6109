"""What one instance ended on: first how its process ended, and only then what it printed."""

import re
from dataclasses import replace
from signal import Signals

from jobs.logs.diagnosis.causes import BY_CODE, cause_in
from jobs.logs.diagnosis.errors import Error, Fatality, find_errors
from jobs.logs.diagnosis.explanation import SHOWN_LINES, Evidence, cause_of, explain, quote
from jobs.logs.diagnosis.launchers import LauncherReport, last_report
from jobs.logs.diagnosis.printed import SECOND, Printed
from jobs.logs.store import Line
from jobs.runtime import BY_SIGNAL

# How long a process may be silent between an error and its end. The least covers a container's own exit.
PROMPTLY = 7 * SECOND
SILENCE = {Fatality.POSSIBLE: PROMPTLY, Fatality.LIKELY: 30 * SECOND}
OTHERS_GO_ON = 3 * SECOND  # Until a launcher has ended an instance's other processes.
CRASHES = {Signals.SIGABRT, Signals.SIGBUS, Signals.SIGILL, Signals.SIGFPE, Signals.SIGTRAP}
NOT_EXECUTED = (126, 127)
_JAX_GAVE_UP = re.compile(r"[EF]\d{4} .{0,200}(?:Shutdown barrier|JAX distributed service detected fatal)")


def find_evidence(printed: list[Line], exit_code: int | None, ended_at: int) -> Evidence | None:
    """Return what the instance ended on.

    `exit_code` is None for an instance that was still running at `ended_at`.
    """
    lines = [Printed.of(line) for line in printed]
    if found := _before_jax_gave_up(lines):
        return found
    report = last_report(lines)
    if not report or _went_on_after(report, lines):
        return _LastLines(lines, exit_code, ended_at).evidence()

    first, told_at = report.exit, lines[report.exit.at]
    code = BY_SIGNAL + first.signal if first.signal else first.code or 1
    last_lines = _LastLines(lines[report.earliest : report.start], code, lines[report.start].time, report)
    if not (found := last_lines.evidence()):
        return None
    if found.line is None:  # A signal: the report's line is all that shows it.
        shown = (*printed[max(report.start - SHOWN_LINES // 2, 0) : report.start], told_at.line)
        found = replace(found, line=told_at.line, shown=shown)
    certain = exit_code is not None or not first.by_shell  # A script may go on after a program's crash.
    process = found.process if found.process is not None else first.process
    host = first.host if process == first.process else ""
    return replace(found, certain=certain, process=process, host=host)


def find_secondary_error(printed: list[Line]) -> Evidence | None:
    """Return an instance's complaint about its peers, whether or not it ended on that."""
    last_lines = _LastLines([Printed.of(line) for line in printed], None, 0)
    errors = (each for each in last_lines.errors if each.fatality is not Fatality.HARMLESS)
    found = (explain(each, last_lines.lines) for each in errors if not last_lines.trained_on_after(each))
    return next((each for each in found if each.cause.secondary), None)


def last_lines_of(printed: list[Line]) -> list[Line]:
    """Return what to show where no line tells the cause. Of a launcher's long report, that is one line."""
    lines = [Printed.of(line) for line in printed]
    report = last_report(lines)
    if report and not _went_on_after(report, lines):
        printed = [*printed[: report.start], printed[report.exit.at]]
    return printed[-SHOWN_LINES:]


def _before_jax_gave_up(lines: list[Printed]) -> Evidence | None:
    """Return an uncaught exception after which JAX waited for its peers, and in the end aborted."""
    end = next((index for index, each in enumerate(lines) if _JAX_GAVE_UP.match(each.text)), 0)
    found = _LastLines(lines[:end], 1, lines[end - 1].time).evidence() if end else None
    return found if found and found.cause.code != "exit_message" else None


def _went_on_after(report: LauncherReport, lines: list[Printed]) -> bool:
    """Return whether output went on after a launcher's report, as when a script runs a second program."""
    if report.exit.process is not None:  # The other hosts' processes still print.
        return False
    later = _LastLines(lines[report.exit.at + 1 :], None, 0)
    return any(each.fatality for each in later.errors) or any(later.lines[i].complains for i in later.said)


class _LastLines:
    """What was printed up to the end of a process."""

    def __init__(
        self, lines: list[Printed], code: int | None, ended_at: int, report: LauncherReport | None = None
    ):
        self.lines, self.code, self.ended_at, self.report = lines, code, ended_at, report
        self.errors = find_errors(lines)
        parts = (part for error in self.errors for part in (*error.earlier, error))
        of_errors = {index for part in parts for index in part.indexes(lines)}
        # The indexes of the lines that show a program at work, or giving a message.
        self.said = [
            index
            for index, each in enumerate(lines)
            if index not in of_errors and (each.is_progress or not (each.is_noise or each.frames))
        ]
        self.several = bool(report and report.several) or len({each.process for each in lines} - {""}) > 1

    def evidence(self) -> Evidence | None:
        signal = self.code - BY_SIGNAL if self.code and self.code - BY_SIGNAL in list(Signals) else None
        if signal and signal != Signals.SIGABRT:  # An abort is the program's own doing, and may be explained.
            return self._of_signal(signal)
        found = [explain(error, self.lines) for error in self._fatal_errors()]
        own = next((each for each in found if not each.cause.secondary), None)
        if own or (found and not self._another_process_failed(found)):
            return own or found[0]
        codes = self.report.failed_ranks.values() if self.report else ()
        if signal := signal or next((-code for code in codes if code < 0 and -code != Signals.SIGABRT), None):
            return found[0] if found and signal == Signals.SIGABRT else self._of_signal(signal)
        return self._last_message() or next(iter(found), None)

    def trained_on_after(self, error: Error) -> bool:
        shared = error.fatality is Fatality.CERTAIN or (self.several and error.fatality is Fatality.LIKELY)
        since = self.lines[error.index].time + OTHERS_GO_ON if shared else 0
        later = [each for each in self.lines[error.end + 1 :] if each.time >= since]
        kept_logging = error.fatality is not Fatality.CERTAIN and _shows_work(later)
        return kept_logging or any(each.is_progress for each in later) or _shows_bar(later)

    def _fatal_errors(self) -> list[Error]:
        """Return the errors that processes ended on, the surest first."""
        errors = [each for each in self.errors if each.fatality is not Fatality.HARMLESS]
        certain = [each for each in errors if each.fatality is Fatality.CERTAIN]
        others = [each for each in errors if each.fatality is not Fatality.CERTAIN]
        # One process ends on its last error, if on any.
        last = {self.lines[each.index].process: each for each in others}
        candidates = [
            each
            for each in others
            if last[self.lines[each.index].process] is each or (self.several and self._is_serious(each))
        ]
        fatal = [each for each in certain if not self.trained_on_after(each)]
        if fatal and not self._another_process_failed([explain(each, self.lines) for each in fatal]):
            return fatal
        return fatal + [each for each in candidates if self._ended_on(each)]

    def _is_serious(self, error: Error) -> bool:
        return error.fatality is Fatality.LIKELY or not cause_of(error, self.lines).commonplace

    def _another_process_failed(self, complaints: list[Evidence]) -> bool:
        """Return whether the launcher names a process that made none of these complaints."""
        if not (self.report and self.report.several):
            return False
        complained = {each.process for each in complaints}
        failed = {*self.report.failed_ranks, self.report.exit.process} - {None}
        return None not in complained and not failed <= complained

    def _ended_on(self, error: Error) -> bool:
        at = self.lines[error.index].time
        later = [self.lines[index] for index in self.said if index > error.end]
        by_others = self.several and all(
            each.time - at < OTHERS_GO_ON and not each.complains for each in later
        )
        if (later and not by_others) or self.trained_on_after(error):
            return False
        last_heard = self.lines[-1].time if error.fatality is Fatality.LIKELY else at
        if self.ended_at - last_heard > SILENCE[error.fatality] and not cause_of(error, self.lines).sticky:
            return False
        if not error.raised or self.code in (None, 1):  # 1 is Python's code for an uncaught exception.
            return True
        # With another code, something must show that it was the reason to exit.
        if self.code == BY_SIGNAL + Signals.SIGABRT:
            return self._is_serious(error)
        heading = self.lines[max(error.start - 1, 0)]
        announced = heading.complains or heading.is_epilogue
        return announced or any(each.is_epilogue for each in self.lines[error.index + 1 :])

    def _last_message(self) -> Evidence | None:
        failures = [
            n for n, each in enumerate(self.lines[-3:], max(len(self.lines) - 3, 0)) if each.says_failed
        ]
        if self.code is None or not (self.said or failures):
            return None
        telling = self.said and self.lines[self.said[-1]].complains
        index = self.said[-1] if telling else max(self.said[-1:] + failures)
        if self.several:
            since = self.lines[index].time - OTHERS_GO_ON
            recent = (n for n in reversed(self.said) if self.lines[n].time >= since)
            index = next((n for n in recent if self.lines[n].complains), index)
        each = self.lines[index]
        later, late = self.lines[index + 1 :], self.ended_at - each.time > PROMPTLY
        if _shows_bar(later) or _shows_work(later) or (late and self.code not in NOT_EXECUTED):
            return None
        text = each.text.strip(" │")
        cause = cause_in(text) or BY_CODE["exit_message"]
        # sys.exit("...") gives 1. With another code, the last line may be anything.
        if not cause.signs and (each.is_progress or not (self.code == 1 or each.complains)):
            return None
        return quote(cause, each, text, self.lines[: index + 1])

    def _of_signal(self, signal: int) -> Evidence:
        by_launcher = self.report and not self.report.exit.by_shell
        if signal == Signals.SIGSEGV:
            code = "segfault"
        elif signal in CRASHES:
            code = "crash"
        else:
            code = "process_killed" if signal == Signals.SIGKILL and by_launcher else "killed"
        name = Signals(signal).name if signal in list(Signals) else str(signal)
        return Evidence(BY_CODE[code], self.ended_at, name, certain=True)


def _shows_bar(lines: list[Printed]) -> bool:
    # One or two frames are only what a bar draws as it is closed.
    return sum(each.frames for each in lines) > 2


def _shows_work(lines: list[Printed]) -> bool:
    times = [each.time for each in lines if each.is_info]
    return len(times) > 2 and times[-1] - times[0] > SECOND
