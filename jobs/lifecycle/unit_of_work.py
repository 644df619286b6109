"""Writes what the reconciler has changed: in one transaction, and only while it has the job's lease."""

from collections.abc import Callable, Iterable
from typing import Any

from django.db import models, transaction
from django.utils import timezone

from core.broadcasts import broadcast
from jobs.models import Category, Event, Job, Reason
from jobs.models.lease import Lease
from jobs.models.timeline import timeline_event


class LeaseLost(Exception):
    pass


class UnitOfWork:
    """It notices changes by comparison, so give a JSON field a new value rather than changing the old one."""

    def __init__(self, job: Job, lease: Lease) -> None:
        self.job = job
        self.lease = lease
        self._saved: dict[models.Model, dict[str, Any]] = {}
        self._events: list[Event] = []
        self._extras: list[Callable[[], object]] = []
        self.track([job])

    def track(self, rows: Iterable[models.Model]) -> None:
        self._saved.update({row: _values(row) for row in rows})

    def note(self, why: Reason) -> None:
        self._events.append(timeline_event(self.job, why))

    def also(self, write: Callable[[], object]) -> None:
        """Have `write` called inside the next transaction."""
        self._extras.append(write)

    def save(self) -> None:
        changes = {row: changed for row in list(self._saved) if (changed := self._changes(row))}
        if not (changes or self._events or self._extras):
            return
        of_job = changes.get(self.job, {})
        if "state" in of_job or ("reason_code" in of_job and self.job.why.category is not Category.PROGRESS):
            event = timeline_event(self.job, self.job.why, of_job.get("state", ""))
            # Notes follow from the state, but those of an old attempt come before the new one.
            self._events.insert(len(self._events) if "attempt_number" in of_job else 0, event)
        for event in self._events:
            event.at = timezone.now()

        with transaction.atomic():
            if not self.lease.renew():
                raise LeaseLost
            for row, changed in changes.items():
                type(row)._default_manager.filter(pk=row.pk).update(**changed)
            Event.objects.bulk_create(self._events)
            for write in self._extras:
                write()
            broadcast(f"job.{self.job.pk}")
            if of_job:
                broadcast(f"jobs.{self.job.workspace_id}")
        self.track(changes)
        self._events, self._extras = [], []

    def _changes(self, row: models.Model) -> dict[str, Any]:
        saved = self._saved[row]
        return {name: value for name, value in _values(row).items() if value != saved[name]}


def _values(row: models.Model) -> dict[str, Any]:
    return {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}
