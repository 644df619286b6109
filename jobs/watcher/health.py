"""Whether the watcher and a worker are alive."""

from datetime import timedelta

from django.utils import timezone

from jobs.models import Heartbeat

WATCHER, WORKER = "watcher", "worker"
WATCHER_STARTED = "watcher started"
BEAT_SECONDS = 5
DEAD_AFTER = timedelta(seconds=45)


def beat(name: str) -> None:
    now = timezone.now()
    if not Heartbeat.objects.filter(name=name).update(at=now):
        Heartbeat.objects.get_or_create(name=name, defaults={"at": now})


def forget() -> None:
    """Old beats must not vouch for a console that is starting again."""
    Heartbeat.objects.filter(name__in=(WATCHER, WORKER)).delete()


def stopped_parts() -> list[str]:
    """A worker beats when the watcher's sweep reaches it, so without a watcher both count as stopped."""
    alive = set(Heartbeat.objects.filter(at__gt=timezone.now() - DEAD_AFTER).values_list("name", flat=True))
    return [name for name in (WATCHER, WORKER) if name not in alive]


def ready() -> bool:
    return not stopped_parts()
