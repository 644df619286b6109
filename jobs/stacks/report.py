"""Groups equal stacks, puts the odd one first, and says in a sentence who waits for whom."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from core.languages import Translatable, in_every_language, in_readers_language
from jobs.logs.diagnosis.report import ranges
from jobs.logs.store import attempt_dir
from jobs.logs.store.layout import load_json, save_json
from jobs.stacks.frames import Doing, Position, Stack
from jobs.stacks.processes import Part, Process

FILE_NAME = "stacks.json"
MAX_GROUPS, MAX_CLAUSES = 200, 4
THREAD = "thread"  # Any but a process's main one.
ORDER = (Part.PROGRAM, Part.HELPER, THREAD, Part.SERVICE)


@dataclass
class Capture:
    """One look at an attempt's running instances."""

    at: datetime
    processes: list[Process] = field(default_factory=list)
    unanswered: list[int] = field(default_factory=list)  # Ranks.

    @property
    def programs(self) -> list[Process]:
        return [each for each in self.processes if each.part is Part.PROGRAM and each.stack]

    @property
    def unread(self) -> list[int]:
        """The ranks with a Python process whose stacks could not be read."""
        return sorted({each.rank for each in self.processes if not each.stack})

    @property
    def absent(self) -> dict[int, str]:
        """Where each rank is that has a process outside any collective."""
        positions = ((each.rank, each.position) for each in self.programs if not waits_for_peers(each))
        return {rank: position.where for rank, position in positions if position}

    @property
    def odd_rank(self) -> int | None:
        """The one that all the others wait for, or that alone is in another collective."""
        if self.unanswered or self.unread:
            return None
        groups = _by_position(self.programs)
        if not any(map(waits_for_peers, self.programs)) or len(groups) < 2:
            return None
        alone = len(groups) == 2 and len(groups[0]) < len(groups[1])
        ranks = set(self.absent) or ({each.rank for each in groups[0]} if alone else set())
        return ranks.pop() if len(ranks) == 1 else None

    @property
    def summary(self) -> str:
        return Translatable.of(lambda: " ".join(_sentences(self)))


def waits_for_peers(process: Process) -> bool:
    doing = process.position and process.position.doing
    return doing is Doing.COLLECTIVE or (doing is Doing.BACKWARD and not process.main_threads[0].active)


def save_report(job_id: str, attempt: int, capture: Capture, trigger: str) -> None:
    report = {
        "attempt": attempt,
        "taken_at": capture.at.isoformat(),
        "trigger": trigger,
        "summary": in_every_language(capture.summary),
        "odd_rank": capture.odd_rank,
        "groups": _groups(capture)[:MAX_GROUPS],
    }
    directory = attempt_dir(job_id, attempt)
    directory.mkdir(parents=True, exist_ok=True)
    save_json(directory / FILE_NAME, report)


def load_report(job_id: str, attempt: int) -> dict[str, Any] | None:
    """Return the latest stacks that were taken of an attempt."""
    report = load_json(attempt_dir(job_id, attempt) / FILE_NAME)
    return report and report | {"summary": in_readers_language(report["summary"])}


def _by_position(programs: Iterable[Process]) -> list[list[Process]]:
    """Return them grouped by where they are, the odd ones first."""
    groups = defaultdict(list)
    for each in programs:
        groups[each.position].append(each)
    return sorted(groups.values(), key=lambda group: (waits_for_peers(group[0]), len(group), group[0].rank))


def _groups(capture: Capture) -> list[dict[str, Any]]:
    members: dict[tuple[str, Stack], list[Process]] = defaultdict(list)
    for process in capture.processes:
        if process.stack:
            members[process.part, process.stack].append(process)
            others: set[Stack] = {tuple(each.stack) for each in process.rounds[0] if each.stack}
            for stack in others - {process.stack}:
                members[THREAD, stack].append(process)

    def order(key: tuple[str, Stack]) -> tuple:
        group = members[key]
        return ORDER.index(key[0]), key[0] == Part.PROGRAM and waits_for_peers(group[0]), len(group), key[1]

    groups = []
    for part, stack in sorted(members, key=order):
        group, own = members[part, stack], next((each for each in stack if not each.library), stack[0])
        position = group[0].position if part != THREAD else None
        groups.append(
            {
                "part": part,
                "count": len(group),
                "ranks": ranges([each.rank for each in group]),
                "processes": ranges([each.number for each in group if each.number is not None]),
                "where": (position or Position(Doing.OTHER, own.function, own.place)).where,
                "frames": [frame._asdict() for frame in stack],
            }
        )
    return groups


def _sentences(capture: Capture) -> Iterable[str]:
    programs = capture.programs
    groups = _by_position(programs)
    if groups:
        one_each = len({each.rank for each in programs}) == len(programs)
        # The largest group gives the background, and the odd ones follow.
        largest = max(reversed(groups), key=len)
        shown = [largest, *(each for each in groups if each is not largest)][:MAX_CLAUSES]
        clauses = [_clause(group, one_each) for group in shown]
        if more := len(programs) - sum(map(len, shown)):
            clauses.append(ngettext("%d more is elsewhere", "%d more are elsewhere", more) % more)
        text = _("; ").join(clauses)
        yield _("%(clauses)s.") % {"clauses": text[0].upper() + text[1:]}
    elif not (capture.unread or capture.unanswered):
        yield _("No Python program is running.")
    if capture.unread:
        yield _("Some Python processes could not be read, in rank %s.") % ranges(capture.unread)
    if capture.unanswered:
        yield _("There was no answer from rank %s.") % ranges(capture.unanswered)


def _clause(group: Sequence[Process], one_each: bool) -> str:
    first, count = group[0], len(group)
    assert first.position
    if count > 1:
        who = (_("%d ranks") if one_each else _("%d processes")) % count
    elif one_each:
        who = _("rank %d") % first.rank
    elif first.number is not None:
        who = _("process %(number)d (rank %(rank)d)") % {"number": first.number, "rank": first.rank}
    else:
        who = _("a process of rank %d") % first.rank
    if waits_for_peers(first):
        words = ngettext("%(who)s waits in %(where)s", "%(who)s wait in %(where)s", count)
    elif first.position.doing is Doing.LOADER:
        words = ngettext(
            "%(who)s waits for its data loader in %(where)s",
            "%(who)s wait for their data loaders in %(where)s",
            count,
        )
    else:
        words = ngettext("%(who)s is in %(where)s", "%(who)s are in %(where)s", count)
    return words % {"who": who, "where": first.position.where}
