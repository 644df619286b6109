from datetime import timedelta
from typing import Self

from django.db import models
from django.utils import timezone

from jobs.models.attempt import Attempt
from jobs.models.states import Phase

STALE_SECONDS = 45  # A sample or a summary older than this says nothing about the present.


class UsageSummaryQuerySet(models.QuerySet):
    def current(self) -> Self:
        stale = timezone.now() - timedelta(seconds=STALE_SECONDS)
        return self.filter(at__gt=stale, attempt__phase=Phase.RUNNING)


class UsageSummary(models.Model):
    """The watcher's latest summary of an attempt's samples: see jobs.usage.recorder."""

    attempt = models.OneToOneField(Attempt, models.CASCADE, primary_key=True, related_name="usage")
    at = models.DateTimeField(default=timezone.now, db_index=True)
    pools = models.JSONField(default=dict)  # What is used and reserved, by pool name.
    findings = models.JSONField(default=list)
    peaks = models.JSONField(default=dict)  # By pool and role.
    outliers = models.JSONField(default=dict)  # Ranks, by what they differ in.
    idle_since = models.DateTimeField(null=True)  # Since then, none of its accelerators has worked.
    spinning = models.BooleanField(default=False)  # Some of them were busy at idle power meanwhile.

    # What a worker writes.
    straggler = models.JSONField(default=dict)  # See jobs.lifecycle.stragglers.
    warned_at = models.DateTimeField(null=True)  # See jobs.lifecycle.idle.

    objects = UsageSummaryQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Usage of {self.attempt}"

    @property
    def is_fresh(self) -> bool:
        return (timezone.now() - self.at).total_seconds() < STALE_SECONDS
