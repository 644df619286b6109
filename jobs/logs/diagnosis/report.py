"""A job's diagnosis as plain data, for its page and the API."""

from functools import lru_cache
from typing import Any

from django.db.models import Count, Max, Q
from django.utils.translation import get_language

from jobs.logs.diagnosis.blame import diagnose
from jobs.logs.plain import as_shown
from jobs.logs.store import Log, attempt_dir
from jobs.models import Attempt, InstanceState, Job, State

MAX_SECONDARY_ERRORS = 8
LINE_CHARACTERS = 1000


def report_for(job: Job, number: int | None = None) -> dict[str, Any] | None:
    """Return the diagnosis of the given attempt, or else of the latest that failed. None if it did not."""
    failed = job.attempts.filter(state=State.FAILED, **({"number": number} if number else {}))
    attempt = (
        failed.defer("resolved")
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
    version = (job.id, end, attempt.failures, attempt.last_end, attempt.reason_code, get_language())
    return _report(attempt, version)


@lru_cache(maxsize=256)
def _report(attempt: Attempt, _version: tuple) -> dict[str, Any]:
    # Reading a thousand tails is slow, so it is done again only when `_version` changes.
    found = diagnose(attempt)
    instance = found.instance
    fields = ("name", "rank", "role", "pool", "node", "exit_code")
    return {
        "attempt": attempt.number,
        "instance": instance and {name: getattr(instance, name) for name in fields},
        "cause": found.cause.code,
        "sentence": found.sentence,
        "advice": found.advice,
        "infrastructure": found.cause.infrastructure,
        "log_rank": found.lines[0].rank if found.lines else None,
        "lines": [
            {
                "number": line.number,
                "text": as_shown(line.text)[:LINE_CHARACTERS],
                "key": line.number == found.key_line,
            }
            for line in found.lines
        ],
        "follow_ons": [
            {"ranks": ranges(each.ranks), "count": len(each.ranks), "example": each.example}
            for each in found.secondary_errors[:MAX_SECONDARY_ERRORS]
        ],
        "follow_on_count": sum(len(each.ranks) for each in found.secondary_errors),
    }


def ranges(ranks: list[int]) -> str:
    """Write numbers as in 0-1,3-127."""
    present = set(ranks)
    starts = sorted(rank for rank in present if rank - 1 not in present)
    ends = sorted(rank for rank in present if rank + 1 not in present)
    return ",".join(f"{a}-{b}" if b > a else str(a) for a, b in zip(starts, ends, strict=True))
