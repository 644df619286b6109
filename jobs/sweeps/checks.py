"""A sweep's pre-flight: its settings, and one trial that stands for all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random, randrange
from typing import Any

from django.utils.translation import gettext as _

from accounts.models import User
from jobs.logs.curves.figures import Family, family_of, normal_key
from jobs.models import Job
from jobs.planning import Finding, Invalid, JobSpec, error, invalid, require, warning
from jobs.planning.spec import parse
from jobs.planning.spec.parsing import MAPPING, validate
from jobs.planning.spec.sweep import MAX_TRIALS, SweepSettings
from jobs.submission import preflight
from jobs.sweeps import search

OPTUNA_RUNNING = 4
GOALS: dict[Family, Any] = {
    Family.LOSS: "minimize",
    Family.ACCURACY: "maximize",
    Family.THROUGHPUT: "maximize",
}


@dataclass
class CheckedSweep:
    settings: SweepSettings  # With every default filled in.
    trial_count: int
    points: list[search.Point]  # Of the trials that are made at once.
    report: preflight.PreflightResult  # Of the first trial. The spec's fields start with `spec.`.


def check_sweep(
    user: User, data: object, job_id: str | None = None, secrets_from: Job | None = None
) -> CheckedSweep:
    """Raises `Invalid` if there is no trial to check."""
    if not isinstance(data, dict):
        raise invalid("", str(MAPPING))
    settings = validate(SweepSettings, {name: value for name, value in data.items() if name != "spec"})
    require(_check_settings(settings))
    settings = _with_defaults(settings)
    try:
        spec = parse(data.get("spec"))
    except Invalid as failure:
        raise Invalid(_placed(each, settings) for each in failure.findings) from None
    count = min(filter(None, (search.grid_size(settings), settings.max_trials)))
    points = _first_points(settings, count)
    first = spec.model_dump() | {"parameters": spec.parameters | points[0], "curves": _curves(spec, settings)}
    report = preflight.check(user, first, job_id, secrets_from)
    report.findings = [_placed(each, settings) for each in (*report.findings, *_check_spec(spec))]
    return CheckedSweep(settings, count if settings.search == "optuna" else len(points), points, report)


def _check_settings(settings: SweepSettings) -> Iterator[Finding]:
    size = search.grid_size(settings)
    if settings.search != "grid":
        if not settings.max_trials:
            yield error("max_trials", _("Say how many trials to run."))
    elif size is None:
        name = next(name for name, domain in settings.parameters.items() if domain.size is None)
        message = _("A grid cannot cover the range of %(name)s. Give it a step, or choose another search.")
        yield error(f"parameters.{name}", message, name=name)
    elif size > (limit := settings.max_trials or MAX_TRIALS):
        message = _("This grid has more than %(limit)d trials. Make it smaller, or choose another search.")
        yield error("parameters", message, limit=limit)
    if not (settings.goal or GOALS.get(family_of(normal_key(settings.metric)))):
        yield error(
            "goal", _("Say whether a lower or a higher %(metric)s is better."), metric=settings.metric
        )


def _with_defaults(settings: SweepSettings) -> SweepSettings:
    defaults = {
        "goal": settings.goal or GOALS[family_of(normal_key(settings.metric))],
        "seed": randrange(2**31) if settings.seed is None else settings.seed,
        "max_running": settings.max_running or (OPTUNA_RUNNING if settings.search == "optuna" else None),
    }
    return settings.model_copy(update=defaults)


def _first_points(settings: SweepSettings, count: int) -> list[search.Point]:
    if settings.search == "grid":
        return search.grid(settings)
    at_once = count if settings.search == "random" else min(count, settings.max_running or count)
    return search.draw(settings, at_once, Random(settings.seed))


def _curves(spec: JobSpec, settings: SweepSettings) -> list[str]:
    """Return the spec's curves, with the metric if the log would not be searched for it."""
    key = normal_key(settings.metric)
    is_found = family_of(key) is not Family.OTHER or key in map(normal_key, spec.curves)
    return spec.curves if is_found else [*spec.curves, key]


def _check_spec(spec: JobSpec) -> Iterator[Finding]:
    if spec.continues:
        message = _(
            "Trials cannot share an output folder. To start them from a job's results, run them after it."
        )
        yield error("continues", message)
    for task in spec.tasks:
        if task.code and task.code.source in ("bucket", "volume"):
            message = _(
                "Each trial reads this folder when it starts, and sees any change to it. "
                "With git or an upload, all trials run the same code."
            )
            yield warning(spec.field_of(task, "code.source"), message)


def _placed(finding: Finding, settings: SweepSettings) -> Finding:
    varies = finding.field.removeprefix("parameters.") in settings.parameters and "." in finding.field
    return finding if varies else replace(finding, field=f"spec.{finding.field}".rstrip("."))
