"""What holds only while a process keeps saying so: that it works, or that logs lack disk space."""

from datetime import timedelta

from django.db import models

from jobs.models.lease import Lease, Leased, is_leased

WATCHER, WORKER = "watcher", "worker"
WATCHER_STARTED = "watcher started"
LOGS_STALLED = "logs stalled"  # Lines wait for room on the disk.
LOGS_BEHIND = "logs behind"  # Lines wait for a watcher that does not keep up.
LOGS_SHRUNK = "logs shrunk"  # Lines were dropped to make room.
LOG_BUCKET_FAILS = "log bucket fails"
SHRINKING = "shrinking"  # Leased by the one watcher that makes room.
TERMS = {
    WATCHER: timedelta(seconds=45),
    WORKER: timedelta(seconds=45),
    WATCHER_STARTED: timedelta(0),  # Only its time is of interest.
    LOGS_STALLED: timedelta(seconds=10),  # Long enough for the lines that waited to be stored.
    LOGS_BEHIND: timedelta(seconds=10),
    LOGS_SHRUNK: timedelta(hours=1),
    LOG_BUCKET_FAILS: timedelta(minutes=11),  # Until after the next try.
}
BEAT_SECONDS = 5


class Heartbeat(Leased):
    name = models.CharField(primary_key=True, max_length=20)

    def __str__(self) -> str:
        return self.name


class WatcherLease(Leased):
    """A part of the watchers' work, or one watcher's sign of life. See jobs.watcher.leases."""

    name = models.CharField(primary_key=True, max_length=320)

    def __str__(self) -> str:
        return self.name


def beat(name: str) -> None:
    Heartbeat.objects.get_or_create(name=name)
    Lease(Heartbeat.objects.filter(name=name), TERMS[name]).take_over()


def holds(name: str) -> bool:
    return Heartbeat.objects.filter(is_leased(), name=name).exists()


def forget() -> None:
    """Delete the heartbeats, which must not vouch for a console that is starting again."""
    Heartbeat.objects.filter(name__in=(WATCHER, WORKER)).delete()


def stopped_parts() -> list[str]:
    # A worker beats when the watcher's call reaches it, so without a watcher both count as stopped.
    return [name for name in (WATCHER, WORKER) if not holds(name)]
