"""Whether lines wait for room on the disk. The database keeps this, since that disk cannot."""

from datetime import timedelta

from django.utils import timezone

from jobs.models import Heartbeat
from jobs.watcher.health import beat

LOGS_STALLED = "logs stalled"
# Long enough for the lines that waited to be stored.
OVER_AFTER = timedelta(seconds=10)


def report() -> None:
    beat(LOGS_STALLED)


def logs_are_stalled() -> bool:
    return Heartbeat.objects.filter(name=LOGS_STALLED, at__gt=timezone.now() - OVER_AFTER).exists()
