"""What usage reports need beside the allocations: see jobs.usage.accounting."""

from django.db import models
from django.utils import timezone

from pools.models import Allocation, Pool


class IdleTime(models.Model):
    """What the samples showed of an allocation's cards in one month. It outlives them and their job."""

    allocation = models.ForeignKey(Allocation, models.CASCADE, related_name="idle_times", db_index=False)
    month = models.DateField(db_index=True)  # Its first day.
    # Both are summed over the cards.
    measured_seconds = models.FloatField(default=0)
    idle_seconds = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["allocation", "month"], name="one_idle_time")]

    def __str__(self) -> str:
        return f"{self.allocation} in {self.month:%Y-%m}"


class CapacityChange(models.Model):
    """A pool's capacity, from then until its next change."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="capacity_changes")
    at = models.DateTimeField(default=timezone.now)
    cards = models.PositiveIntegerField(null=True)  # None while its nodes cannot be seen.
    shared = models.BooleanField(default=False)  # Another pool has some of the same cards.

    def __str__(self) -> str:
        return f"{self.pool} at {self.at}"
