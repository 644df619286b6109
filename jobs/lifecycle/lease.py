"""One reconciler at a time for each job. A lease is renewed while its holder lives, and lapses if it dies."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import DatabaseError, connection
from django.db.models import QuerySet
from django.utils import timezone

from jobs.lifecycle.agenda import send
from jobs.models import Job

TERM = timedelta(seconds=15)
RENEW_SECONDS = 4


class LeaseLost(Exception):
    pass


@dataclass
class Lease:
    job_id: str
    token: str
    wake_at: datetime | None  # What the job keeps when the lease ends.

    @property
    def job(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job_id, lease_token=self.token)

    def renew(self) -> bool:
        return bool(self.job.update(lease_until=timezone.now() + TERM))


@contextmanager
def lease_on(job_id: str) -> Iterator[Lease | None]:
    """None if no pass is owed, or another holds the lease and will send for the next pass as it leaves."""
    now = timezone.now()
    # Until the pass has worked out a time of its own, this one makes up for a crash.
    lease = Lease(job_id, secrets.token_hex(16), wake_at=now + TERM)
    owed = Job.objects.filter(pk=job_id, kicked_at__isnull=False).exclude(lease_until__gt=now)
    if not owed.update(
        kicked_at=None, wake_at=lease.wake_at, lease_until=now + TERM, lease_token=lease.token
    ):
        yield None
        return

    done = threading.Event()
    renewer = threading.Thread(target=_keep, args=(lease, done), daemon=True)
    renewer.start()
    try:
        yield lease
    finally:
        done.set()
        renewer.join()
        lease.job.update(wake_at=lease.wake_at, lease_until=None, lease_token="")
        if Job.objects.filter(pk=job_id, kicked_at__isnull=False).exists():
            send("reconcile", job_id)


def _keep(lease: Lease, done: threading.Event) -> None:
    while not done.wait(RENEW_SECONDS):
        with suppress(DatabaseError):  # If the lease lapses for it, the pass finds out when it writes.
            lease.renew()
        connection.close()
