from django.db import transaction
from django.dispatch import Signal

from jobs.models import Job

# Sent from a worker, after commit, with `job` and `event`: "failed", "hung" or "finished".
# "failed" and "finished" wait for the logs, so a receiver can read the cause from them.
job_event = Signal()


def send_job_event(job: Job, event: str) -> None:
    transaction.on_commit(lambda: job_event.send_robust(Job, job=job, event=event))
