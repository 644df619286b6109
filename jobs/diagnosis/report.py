"""A job's diagnosis as plain data, for its page and the API."""

from functools import lru_cache
from itertools import groupby
from typing import Any

from django.db.models import Count, Max, Q
from django.utils.translation import get_language

from jobs.diagnosis.blame import diagnose
from jobs.logs.plain import as_shown
from jobs.logs.store import Log, attempt_dir
from jobs.models import Attempt, InstanceState, Job, State

MAX_FOLLOW_ONS = 8
LINE_CHARACTERS = 1000


def report_for(job: Job, number: int | None = None) -> dict[str, Any] | None:
    """Of the given attempt, or else of the latest that failed. None if it did not fail."""
    failed = job.attempts.filter(state=State.FAILED, **({"number": number} if number else {}))
    attempt = (
        failed.defer("launch")
        .annotate(
            failures=Count("instances", filter=Q(instances__state=InstanceState.FAILED)),
            last_end=Max("instances__finished_at"),
        )
        .order_by("number")
        .last()
    )
    if attempt is None:
        return None
    end = Log(attempt_dir(job.id, attempt.number)).end
    return _report(
        attempt, (job.id, end, attempt.failures, attempt.last_end, attempt.reason_code, get_language())
    )


@lru_cache(maxsize=256)
def _report(attempt: Attempt, _version: tuple) -> dict[str, Any]:
    """Reading a thousand tails is slow, so it is done again only when `_version` changes."""
    found = diagnose(attempt)
    instance = found.instance
    fields = ("name", "rank", "role", "pool", "node", "exit_code")
    return {
        "attempt": attempt.number,
        "instance": instance and {name: getattr(instance, name) for name in fields},
        "cause": found.cause,
        "sentence": found.sentence,
        "advice": found.advice,
        "infrastructure": found.infrastructure,
        "lines": [
            {
                "number": line.number,
                "text": as_shown(line.text)[:LINE_CHARACTERS],
                "key": line.number == found.key_line,
            }
            for line in found.lines
        ],
        "follow_ons": [
            {"ranks": _ranges(each.ranks), "count": len(each.ranks), "example": each.example}
            for each in found.follow_ons[:MAX_FOLLOW_ONS]
        ],
        "follow_on_count": sum(len(each.ranks) for each in found.follow_ons),
    }


def _ranges(ranks: list[int]) -> str:
    runs = (
        [rank for _, rank in run]
        for _, run in groupby(enumerate(sorted(ranks)), lambda pair: pair[1] - pair[0])
    )
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
