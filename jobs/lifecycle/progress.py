"""Whether an attempt that prints nothing still writes files. It is checked only while it is quiet."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from jobs.lifecycle.decide import Observation
from jobs.lifecycle.drivers.base import Driver
from jobs.logs.store import attempt_dir
from jobs.logs.store.layout import load_json, save_json
from jobs.models import InstanceState

FILE_NAME = "progress.json"
CHECKS_PER_LIMIT = 4
MAX_SECONDS_BETWEEN_CHECKS = 300
MAX_INSTANCES = 8  # The last, and the first ones: those are the ranks that save.
MAX_FAILURES = 3
_ANSWER = re.compile(r"written \d+ \d+")
NOTHING_WRITTEN = "written 0 0"


@dataclass
class Record:
    """What the last check found. Times are in seconds since 1970."""

    checked_at: float = 0
    changed_at: float = 0
    failures: int = 0  # Checks in a row that an instance did not answer.
    answers: dict[str, str] = field(default_factory=dict)  # By instance name.

    def take(self, answers: dict[str, str | None], now: float) -> None:
        known = {name: found[0] for name, text in answers.items() if (found := _ANSWER.search(text or ""))}
        self.failures = self.failures + 1 if None in answers.values() else 0
        changed = any(self.answers.get(name, NOTHING_WRITTEN) != answer for name, answer in known.items())
        if changed or 0 < self.failures < MAX_FAILURES:
            self.changed_at = now
        self.checked_at, self.answers = now, self.answers | known


def last_progress(
    observed: Observation, drivers: Iterable[Driver], quiet_since: datetime, limit: float
) -> datetime:
    """Return when a written file was last noticed, but no time before `quiet_since`."""
    path = attempt_dir(observed.attempt.job_id, observed.attempt.number) / FILE_NAME
    record, now = Record(**load_json(path) or {}), observed.clock.now.timestamp()
    interval = min(limit / CHECKS_PER_LIMIT, MAX_SECONDS_BETWEEN_CHECKS)

    def next_check() -> float:
        since = max(quiet_since.timestamp(), record.changed_at)
        due = max(quiet_since.timestamp(), record.checked_at) + interval
        # The limit never passes without a last look.
        return min(due, since + limit) if record.checked_at < since + limit else due

    if next_check() <= now:
        running = [each.name for each in observed.instances if each.state == InstanceState.RUNNING]
        asked = {*running[: MAX_INSTANCES - 1], *running[-1:]}
        answers = {name: text for driver in drivers for name, text in driver.check_progress(asked).items()}
        record.take(answers, now)
        with suppress(OSError):  # Time in which the disk is full does not count anyway.
            path.parent.mkdir(parents=True, exist_ok=True)
            save_json(path, record)
    observed.clock.wake_in(max(next_check() - now, 0.1))
    return max(quiet_since, datetime.fromtimestamp(record.changed_at, UTC))
