"""Several jobs side by side: their curves overlaid, and the settings in which they differ."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from accounts.models import User
from jobs.logs.curves.figures import chart_order
from jobs.logs.curves.summary import summarize
from jobs.models import Instance, Job
from jobs.models.access import visible_jobs
from jobs.planning import JobSpec, invalid
from jobs.planning.plan import JOB_ID_PATTERN
from jobs.planning.spec.values import as_text

MOST_JOBS = 64
SECONDS_PER_REQUEST = 2.0
FIRST_FIELDS = ("parameters", "labels", "env", "tasks")


@dataclass
class Difference:
    field: str
    values: list[str | None]  # One for each job. None where it is not set.


def named_jobs(user: User, given: Iterable[str]) -> tuple[list[Job], list[str]]:
    """Return the jobs of `?job=A&job=B` or `?job=A,B` in that order, and the IDs that the user cannot see."""
    ids = list(dict.fromkeys(re.findall(r"[^\s,，]+", " ".join(given).lower())))
    if len(ids) > MOST_JOBS:
        raise invalid("job", _("At most %(limit)d jobs can be compared."), limit=MOST_JOBS)
    if not all(re.fullmatch(JOB_ID_PATTERN, each) for each in ids):
        raise invalid("job", _("This is not a job ID."))
    found = visible_jobs(user).defer("secrets").prefetch_related("metrics").in_bulk(ids)
    return [found[each] for each in ids if each in found], [each for each in ids if each not in found]


def overlaid_curves(
    jobs: Sequence[Job], only: str = "", window: tuple[float, float] | None = None
) -> tuple[list[dict[str, Any]], bool]:
    """Return a curve for each name and axis, with a line for each job, and whether a log is still unread."""
    deadline, behind = time.monotonic() + SECONDS_PER_REQUEST, False
    series, notes = defaultdict[tuple[str, str], list](list), defaultdict[tuple[str, str], set](set)
    for job in (each for each in jobs if each.started_at):
        if behind and time.monotonic() > deadline:
            break
        summary = summarize(job, only, window)
        behind |= summary.behind
        for name, line in summary.lines.items():
            series[name, line.axis].append({"job": job.pk, "x": line.x, "y": line.y, "last": line.last})
            notes[name, line.axis].update(line.notes)
    return [
        {"name": name, "axis": axis, "series": series[name, axis], "notes": sorted(notes[name, axis])}
        for name, axis in sorted(series, key=lambda each: (chart_order(each[0]), each[1]))
    ], behind


def differences(jobs: Sequence[Job]) -> list[Difference]:
    digests = defaultdict[tuple[str, str], set[str]](set)
    pulled = Instance.objects.filter(attempt__job__in=jobs).exclude(image_digest="").order_by()
    for job_id, pool, digest in pulled.values_list("attempt__job", "pool", "image_digest").distinct():
        digests[job_id, pool].add(digest)
    settings = [dict(_settings_of(job, digests)) for job in jobs]
    fields = sorted({field for each in settings for field in each}, key=_field_order)
    rows = (Difference(field, [each.get(field) for each in settings]) for field in fields)
    return [row for row in rows if _differs(row)]


def _differs(row: Difference) -> bool:
    # A job that has not run has no commit or digest yet, which is no difference.
    is_observed = re.fullmatch(r"tasks\.\d+\.(commit|image_digest)", row.field)
    return len(set(row.values) - ({None} if is_observed else set())) > 1


def _settings_of(job: Job, digests: dict[tuple[str, str], set[str]]) -> Iterator[tuple[str, str]]:
    """Yield each setting's path and text. Defaults are filled in, so that naming one is no difference."""
    spec = JobSpec.model_validate(job.spec)
    data = spec.model_dump(mode="json", exclude={"name"})
    data |= {"secret_env": sorted(spec.secret_env), "after": [each.short for each in spec.after]}
    for task, given in zip(data["tasks"], spec.tasks, strict=True):
        pools = [name for name in job.pool_names if name in given.pools]
        task["commit"] = job.commits.get(given.pool)
        task["image_digest"] = sorted({each for name in pools for each in digests[job.pk, name]})
        task["ran_in"] = pools if given.other_pools and not job.has_open_choice else None
    return _flattened("", data)


def _flattened(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and value and not isinstance(value[0], dict):
        yield path, ", ".join(map(as_text, value))
    elif isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{path}.{key}" if path else str(key), part)
    elif value not in (None, "") or (
        value == "" and re.match(r"(tasks\.\d+\.)?(parameters|labels|env)\.", path)
    ):
        yield path, as_text(value)


def _field_order(field: str) -> tuple[int, str]:
    top = field.partition(".")[0]
    return FIRST_FIELDS.index(top) if top in FIRST_FIELDS else len(FIRST_FIELDS), field
