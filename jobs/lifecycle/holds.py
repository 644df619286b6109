"""Keeps a job out of the queue until the jobs before it have ended, and its sweep lets it go."""

from functools import partial

from jobs.lifecycle.unit_of_work import UnitOfWork
from jobs.models import Dependency, Job, Reason, Trial, Why, because
from jobs.models.work_queue import enqueue, send
from jobs.submission.dependencies import folder_of, is_over, output_places, why_awaited, why_ruled_out


def review_hold(job: Job, work: UnitOfWork) -> Reason | None:
    """Return why the job is still held, or why it will never run. None if it may join the queue."""
    trial = Trial.objects.filter(job=job).select_related("sweep").defer("sweep__secrets").first()
    unmet = list(job.dependencies.filter(met=False))
    earlier_jobs = Job.objects.defer("secrets").in_bulk([each.earlier_id for each in unmet])
    awaited = []
    for each in unmet:
        earlier = earlier_jobs.get(each.earlier_id)
        if why := why_ruled_out(each, earlier):
            return why
        if earlier and not is_over(earlier):
            awaited.append(each)
        else:
            row = Dependency.objects.filter(pk=each.pk)
            left = (
                {"folder": folder_of(earlier), "outputs": output_places(earlier)}
                if earlier
                else {"folder": ""}
            )
            work.also(partial(row.update, met=True, **left))
    if awaited:
        return why_awaited(awaited[0])
    if trial and not trial.released:
        return because(Why.AWAITS_SWEEP)
    if trial:
        job.commits = trial.sweep.commits
    return None


def pass_on_end(job: Job) -> None:
    """Tell what waits for the job's end. Call it outside a transaction, since it locks other jobs."""
    if job.metrics_pending:
        send("record_metrics")
    waiting = Dependency.objects.filter(earlier_id=job.pk, met=False, job__finished_at=None)
    for job_id in waiting.values_list("job", flat=True):
        enqueue(job_id)
    for sweep_id in Trial.objects.filter(job=job, released=True).values_list("sweep", flat=True):
        send("advance_sweep", sweep_id)
