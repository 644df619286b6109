"""Takes a sweep one step on. It may run at any time, and twice at once."""

import re

from django.db import transaction
from django.utils import timezone

from core.broadcasts import broadcast
from jobs.lifecycle.notifications.outbox import notify_of_sweep
from jobs.models import ACTIVE_STATES, NEVER_RAN, Job, Sweep, Trial, Why, because
from jobs.models.work_queue import enqueue, send
from jobs.planning import Invalid, require
from jobs.submission import actions as job_actions
from jobs.submission.preflight import draft
from jobs.sweeps import actions, scoring, search
from jobs.sweeps.trials import create_trials

MOST_SUGGESTED = 16
WHOLE_HASH = re.compile("[0-9a-fA-F]{40}")


def advance_all() -> None:
    for sweep_id in Sweep.objects.filter(finished_at=None).values_list("pk", flat=True):
        send("advance_sweep", sweep_id)


def advance(sweep_id: str) -> None:
    if not (sweep := Sweep.objects.filter(pk=sweep_id, finished_at=None).first()):
        return
    jobs = Job.objects.filter(trial__sweep=sweep).defer("secrets", "spec")
    if sweep.delete_requested_at:
        for job in jobs.filter(delete_requested_at=None):
            job_actions.request_deletion(job)
        sweep.delete()
        return
    if never_ran := jobs.filter(reason_code__in=NEVER_RAN).first():
        actions.request_stop(sweep, never_ran.why)
    if sweep.stop_requested_at:
        for job in jobs.filter(state__in=ACTIVE_STATES, stop_requested_at=None):
            job_actions.request_stop(job, sweep.why_stopped)
    scoring.score_trials(sweep)
    if not sweep.stop_requested_at:
        _stop_poor_trials(sweep)
        _add_trials(sweep)
        _release_trials(sweep)
    _finish(sweep)


def _stop_poor_trials(sweep: Sweep) -> None:
    scored = sweep.trials.exclude(scored_at=None).select_related("job").defer("job__secrets", "job__spec")
    for trial, why in scoring.poor_trials(sweep, list(scored) if sweep.settings.early_stopping else []):
        with transaction.atomic():
            if trial.job and job_actions.request_stop(trial.job, why):
                Trial.objects.filter(pk=trial.pk).update(stopped_early=True)


def _add_trials(sweep: Sweep) -> None:
    """Make the trials that follow from the results so far."""
    if (made := sweep.trials.count()) >= sweep.trial_count:
        return
    settings, trials = sweep.settings, list(sweep.trials.all()[:made])
    free = (settings.max_running or sweep.trial_count) - sum(not each.result for each in trials)
    if (wanted := min(free, sweep.trial_count - made, MOST_SUGGESTED)) <= 0:
        return
    try:
        prepared = draft(sweep.owner, sweep.spec)
        require(prepared.errors)
    except Invalid as refusal:
        actions.request_stop(sweep, because(Why.SWEEP_REFUSED, message=refusal.findings[0].message))
        return
    points = search.suggest(settings, wanted, trials)
    with transaction.atomic():
        if _lock_if_going_on(sweep) and sweep.trials.count() == made:
            create_trials(sweep, prepared.plan, prepared.pools, points, made)
            broadcast(f"jobs.{sweep.workspace_id}")
            if len(points) < wanted:
                Sweep.objects.filter(pk=sweep.pk).update(trial_count=made + len(points))


def _release_trials(sweep: Sweep) -> None:
    unended = sweep.trials.filter(job__state__in=ACTIVE_STATES)
    with transaction.atomic():
        if not (unended.filter(released=False).exists() and _lock_if_going_on(sweep)):
            return
        limit = (sweep.settings.max_running or sweep.trial_count) if _pin_commits(sweep) else 1
        free = max(limit - unended.filter(released=True).count(), 0)
        chosen = list(unended.filter(released=False).values_list("pk", "job")[:free])
        Trial.objects.filter(pk__in=[pk for pk, _job in chosen]).update(released=True)
        for _pk, job_id in chosen:
            enqueue(job_id)


def _pin_commits(sweep: Sweep) -> bool:
    """Take the commits of the first trial that has fetched its code. Returns whether no ref can move now."""
    codes = {task["pool"]: task.get("code") or {} for task in sweep.spec["tasks"]}
    from_git = {pool: code.get("ref", "") for pool, code in codes.items() if code.get("source") == "git"}
    moving = {pool for pool, ref in from_git.items() if not WHOLE_HASH.fullmatch(ref)}
    sweep.refresh_from_db(fields=["commits"])
    if not moving <= sweep.commits.keys():
        for commits in (
            sweep.trials.filter(released=True).exclude(job=None).values_list("job__commits", flat=True)
        ):
            sweep.commits = commits | sweep.commits
        sweep.save(update_fields=["commits"])
    return moving <= sweep.commits.keys()


def _lock_if_going_on(sweep: Sweep) -> bool:
    row = Sweep.objects.filter(pk=sweep.pk, stop_requested_at=None, delete_requested_at=None)
    return bool(row.select_for_update(no_key=True).values("pk").first())


def _finish(sweep: Sweep) -> None:
    all_made = sweep.stop_requested_at or sweep.trials.count() >= sweep.trial_count
    if not all_made or sweep.trials.filter(result="").exists():
        return
    with transaction.atomic():
        row = Sweep.objects.filter(pk=sweep.pk, finished_at=None, delete_requested_at=None)
        if row.update(finished_at=timezone.now(), secrets={}):
            broadcast(f"jobs.{sweep.workspace_id}")
            if sweep.why_stopped.code is not Why.SWEEP_STOPPED:
                notify_of_sweep(sweep, scoring.best_trial(sweep))
