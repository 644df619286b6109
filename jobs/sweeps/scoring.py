"""Scores trials from their curves, and finds those that have fallen behind."""

import math
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from django.db.models import Case, F, Q, QuerySet, When
from django.utils import timezone

from core.broadcasts import broadcast
from core.resilience import logging_errors
from jobs.logs.curves.scalars import curve_name
from jobs.logs.curves.summary import Line, Summary, summarize
from jobs.models import Reason, State, Sweep, Trial, Why, because
from jobs.planning.spec.sweep import SweepSettings
from jobs.submission.dependencies import is_over

SECONDS_PER_ROUND = 1.5
FEWEST_RIVALS = 3
MOST_RUNGS = 40
FIRST_RUNG = 0.1  # Of a whole trial.
WINDOW = 0.1  # Of the steps before a rung. One batch's loss says little.


def score_trials(sweep: Sweep) -> None:
    """Read the curves of the trials whose scores may still change, as many as there is time for."""
    deadline, settings = time.monotonic() + SECONDS_PER_ROUND, sweep.settings
    changing = sweep.trials.filter(
        Q(job__started_at__isnull=False) | Q(job__finished_at__isnull=False), result=""
    )
    ended_first = F("job__finished_at").asc(nulls_last=True), F("scored_at").asc(nulls_first=True)
    sweep.trials.filter(job=None, result="").update(result=State.STOPPED)
    changed = False
    for trial in changing.select_related("job").defer("job__secrets").order_by(*ended_first):
        changed |= _score(trial, sweep, settings)
        if time.monotonic() > deadline:
            break
    if changed:
        broadcast(f"jobs.{sweep.workspace_id}")
    _set_first_rung(sweep, settings)


def _score(trial: Trial, sweep: Sweep, settings: SweepSettings) -> bool:
    """Returns whether anything has changed."""
    job, summary = trial.job, Summary({}, behind=False)
    assert job
    # Before the curve is read, or its last points could be missed.
    is_final = is_over(job)
    with logging_errors("The curves of job %s cannot be read", job.pk):
        summary = summarize(job) if job.started_at else summary
    found: dict[str, object] = {"result": job.state if is_final and not summary.behind else ""}
    if line := find_metric(summary.lines, settings.metric):
        diverged = isinstance(line.last, str)
        found |= {
            "score": None if diverged else line.last,
            "diverged": diverged,
            "reached": max(line.x, default=None),
        }
        found["rungs"] = [_value_at(line, x) for x in rungs(sweep, settings) if line.x and x <= line.x[-1]]
    # With another first rung, this reading is out of date.
    row = Trial.objects.filter(pk=trial.pk, result="", sweep__first_rung=sweep.first_rung)
    row.update(scored_at=timezone.now(), **found)
    return any(getattr(trial, name) != value for name, value in found.items())


def find_metric(lines: dict[str, Line], metric: str) -> Line | None:
    """Return the curve with that name or tag. `eval/loss` and `eval_loss` are one."""
    alike = {curve_name(name).replace("/", "_"): line for name, line in lines.items()}
    return lines.get(metric) or alike.get(curve_name(metric).replace("/", "_"))


def rungs(sweep: Sweep, settings: SweepSettings) -> list[float]:
    """Return the steps at which trials are compared."""
    if not (settings.early_stopping and sweep.first_rung):
        return []
    return [sweep.first_rung * settings.early_stopping.factor**power for power in range(MOST_RUNGS)]


def _value_at(line: Line, x: float) -> float:
    stop = max(bisect_right(line.x, x), 1)
    return fmean(line.y[min(bisect_left(line.x, x * (1 - WINDOW)), stop - 1) : stop])


def _set_first_rung(sweep: Sweep, settings: SweepSettings) -> None:
    """Only a trial that has succeeded shows how long one is."""
    if not settings.early_stopping or sweep.first_rung:
        return
    whole = (
        sweep.trials.filter(result=State.SUCCEEDED, reached__gt=0).values_list("reached", flat=True).first()
    )
    if whole and Sweep.objects.filter(pk=sweep.pk, first_rung=None).update(first_rung=whole * FIRST_RUNG):
        sweep.first_rung = whole * FIRST_RUNG
        sweep.trials.exclude(job=None).exclude(reached=None).update(result="")
        score_trials(sweep)


def poor_trials(sweep: Sweep, trials: Sequence[Trial]) -> Iterator[tuple[Trial, Reason]]:
    """Yield the running trials that should stop, by successive halving that waits for nobody."""
    settings = sweep.settings
    if not settings.early_stopping:
        return
    steps, ranked = rungs(sweep, settings), dict[int, list[float]]()
    for trial in (each for each in trials if each.job and each.job.state == State.RUNNING):
        if trial.diverged:
            yield trial, because(Why.DIVERGED, metric=settings.metric)
        elif trial.rungs:
            rung = len(trial.rungs) - 1
            if rung not in ranked:
                ranked[rung] = sorted(
                    settings.badness(each.rungs[rung]) for each in trials if each.rungs[rung:]
                )
            better, count = bisect_left(ranked[rung], settings.badness(trial.rungs[rung])), len(ranked[rung])
            if count >= FEWEST_RIVALS and better >= math.ceil(count / settings.early_stopping.factor):
                figures: dict[str, Any] = {"x": f"{steps[rung]:g}", "value": f"{trial.rungs[rung]:.4g}"}
                figures |= {"metric": settings.metric, "place": better + 1, "count": count}
                yield trial, because(Why.OUTPERFORMED, **figures)


def ranked_trials(sweep: Sweep) -> QuerySet[Trial]:
    """Return the trials by score: first those that succeeded, then the unfinished, and the failed last."""
    failed = Q(result=State.FAILED) | Q(job__state=State.FAILED)
    standing = Case(
        When(score=None, then=3), When(result=State.SUCCEEDED, then=0), When(failed, then=2), default=1
    )
    by_score = "-score" if sweep.settings.goal == "maximize" else "score"
    return sweep.trials.alias(standing=standing).order_by("standing", by_score, "number")


def best_trial(sweep: Sweep) -> Trial | None:
    """Return the best of the trials that succeeded or, while none has, of those that have not failed."""
    return ranked_trials(sweep).filter(standing__lt=2).select_related("job").first()  # type: ignore[misc]
