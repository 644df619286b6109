"""Looks into an attempt that shows no progress: halfway through the limit, and again at its end."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from jobs.lifecycle.decide import Observation
from jobs.lifecycle.drivers.base import Driver
from jobs.lifecycle.silence import silence_limit
from jobs.lifecycle.stacks import is_running, keep, take_stacks
from jobs.logs.diagnosis import diagnose
from jobs.logs.store import attempt_dir
from jobs.logs.store.layout import load_json, save_json
from jobs.models import Instance, InstanceState, Reason, Why, because
from jobs.stacks.report import Capture, waits_for_peers
from jobs.stacks.verdict import Mark, accelerator_activity, is_hung, marks_of
from jobs.usage.samples import INTERVAL_SECONDS, Activity, Sample
from jobs.usage.store import Series

FILE_NAME = "hang.json"
ROUNDS = 4
SHORTEST_RECHECK_SECONDS = 30


@dataclass
class Record:
    """What the looks have found. Times are in seconds since 1970."""

    cleared_at: float = 0  # It was last seen not to be hung.
    looked_at: float = 0
    marks: dict[str, Any] = field(default_factory=dict)
    hang: dict[str, Any] | None = None  # The arguments of its reason.


class HangWatch:
    def __init__(self, observed: Observation, drivers: Sequence[Driver]) -> None:
        self.observed, self.attempt, self.drivers = observed, observed.attempt, drivers
        self.limit, self.now = silence_limit(observed.plan.spec), observed.clock.now.timestamp()
        self.path = attempt_dir(self.attempt.job_id, self.attempt.number) / FILE_NAME

    def check(self, silent_since: datetime) -> Reason | None:
        """Take a look if one is due. Return the reason if the attempt is hung."""
        record = Record(**load_json(self.path) or {})
        since = max(silent_since.timestamp(), record.cleared_at)
        if record.looked_at <= since:
            record = Record(record.cleared_at)
        if self._due(record, since) <= self.now:
            record = self._look(record, since)
            with suppress(OSError):  # Time in which the disk is full does not count anyway.
                self.path.parent.mkdir(parents=True, exist_ok=True)
                save_json(self.path, record)
        self.observed.clock.wake_in(max(self._due(record, max(since, record.cleared_at)) - self.now, 1))
        return Reason(Why.HUNG, record.hang) if record.hang else None

    def _due(self, record: Record, since: float) -> float:
        if record.hang:
            return record.looked_at + max(self.limit, SHORTEST_RECHECK_SECONDS)
        if record.looked_at:
            return max(since + self.limit, record.looked_at + self.limit / 3)
        return since + self.limit / 2

    def _look(self, record: Record, since: float) -> Record:
        usage = self._usage_since(record.looked_at or since)
        if any(accelerator_activity(samples[-3:]) is Activity.WORKING for samples in usage.values()):
            return Record(cleared_at=self.now)
        capture = take_stacks(
            self.attempt, _computing(self.observed), self.drivers, ROUNDS if record.looked_at else 1
        )
        if any(map(waits_for_peers, capture.programs)) and not (capture.unanswered or capture.unread):
            _note_absent(self.observed, "quiet", capture)
        looked = Record(
            record.cleared_at, self.now, {key: list(mark) for key, mark in marks_of(capture).items()}
        )
        if not record.looked_at:
            return looked
        before = {key: Mark(*mark) for key, mark in record.marks.items()}
        if not is_hung(before, capture, usage, has_limit=bool(self.observed.plan.spec.silence)):
            return Record(cleared_at=self.now)
        looked.hang = record.hang or self._report(capture).args
        return looked

    def _report(self, capture: Capture) -> Reason:
        if not capture.processes:
            return because(Why.HUNG, seconds=self.limit)
        keep(self.attempt, capture, "hang")
        odd = "" if capture.odd_rank is None else self.observed.instances[capture.odd_rank].name
        return because(Why.HUNG, seconds=self.limit, message=capture.summary, instance=odd)

    def _usage_since(self, since: float) -> dict[int, list[Sample]]:
        count = int((self.now - since) / INTERVAL_SECONDS) + 2
        ranks = (each.rank for each in _computing(self.observed))
        series = {rank: Series(self.attempt.job_id, self.attempt.number, rank).read(count) for rank in ranks}
        return {rank: [each for each in samples if each.time > since] for rank, samples in series.items()}


def look_after_timeout(observed: Observation, drivers: Sequence[Driver]) -> None:
    """If an instance has failed for want of a peer, see where the others are before they are stopped."""
    attempt, instances = observed.attempt, observed.instances
    exited = any(
        each.state == InstanceState.FAILED and each.why.code in (Why.EXIT, Why.SIGNAL) for each in instances
    )
    if not (exited and any(map(is_running, instances))):
        return
    found = diagnose(attempt, instances)
    if found.timed_out and (found.cause.secondary or found.cause.code == Why.UNRESPONSIVE):
        capture = take_stacks(attempt, _computing(observed), drivers)
        _note_absent(observed, "failure", capture)
        if capture.programs and not attempt.job.hung_since:
            keep(attempt, capture, "failure")


def _computing(observed: Observation) -> list[Instance]:
    """Return the running instances, but none that only serves: a parameter server always looks stuck."""
    serving = {each.rank for each in observed.plan.instances if each.auxiliary and each.coordinates}
    return [each for each in observed.instances if is_running(each) and each.rank not in serving]


def _note_absent(observed: Observation, occasion: str, capture: Capture) -> None:
    """Keep for the diagnosis which ranks were outside any collective."""
    ranks = {str(rank): where for rank, where in capture.absent.items()}
    at = capture.at.timestamp()
    observed.attempt.absent = observed.attempt.absent | {occasion: {"at": at, "ranks": ranks}}
