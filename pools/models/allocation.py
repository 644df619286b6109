from django.db import models
from django.utils import timezone

from accounts.models import User, Workspace
from pools.models.pool import Pool


class Allocation(models.Model):
    """What an attempt holds in a pool, from admission until release. The row stays, as a record of use."""

    # None of these can be deleted while the job runs, so only a released row loses them.
    pool = models.ForeignKey(Pool, models.SET_NULL, null=True, related_name="allocations")
    workspace = models.ForeignKey(Workspace, models.SET_NULL, null=True, related_name="allocations")
    owner = models.ForeignKey(User, models.SET_NULL, null=True, related_name="allocations")
    attempt = models.ForeignKey("jobs.Attempt", models.SET_NULL, null=True, related_name="allocations")
    cards = models.PositiveIntegerField(default=0)
    placement = models.JSONField(default=dict)
    demand = models.JSONField(default=dict)  # A pools.capacity.demand.Demand.
    queued_at = models.DateTimeField(null=True)  # When the attempt began to wait.
    created_at = models.DateTimeField(default=timezone.now)
    used_since = models.DateTimeField(null=True)  # Its creation, or when Volcano or Kueue let it in.
    released_at = models.DateTimeField(null=True, db_index=True)

    # Copies that tell one job's allocations from another's after it is deleted.
    job_key = models.CharField(max_length=10, blank=True)
    attempt_number = models.PositiveIntegerField(default=1)
    # As at admission: see jobs.usage.accounting.prices.
    hourly_price = models.DecimalField(max_digits=15, decimal_places=4, null=True)
    unpriced_instances = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["attempt", "pool"], name="one_allocation")]

    def __str__(self) -> str:
        return f"{self.attempt} in {self.pool}"
