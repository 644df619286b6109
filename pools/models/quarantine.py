from django.db import models

from pools.models.cluster import Cluster


class Quarantine(models.Model):
    """A node that Trainshed has closed to new jobs in its cluster. The row stays when that is lifted."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="quarantines")
    node = models.CharField(max_length=253)
    since = models.DateTimeField(null=True)  # None while the node is open.
    reason = models.TextField(blank=True)
    lifted_at = models.DateTimeField(null=True)  # Earlier faults no longer count.

    class Meta:
        ordering = ["since", "node"]
        constraints = [models.UniqueConstraint(fields=["cluster", "node"], name="one_quarantine_per_node")]

    def __str__(self) -> str:
        return self.node
