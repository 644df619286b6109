from django.db import models

from pools.models.pool import Pool


class Namespace(models.Model):
    """A namespace that a grant names. The row outlasts the grant, until nothing of its jobs is left there."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="namespaces")
    name = models.CharField(max_length=63)
    problem = models.TextField(blank=True)  # Why no job can start there, as last observed.
    defaults = models.JSONField(default=dict)  # See pools.limit_range.

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["pool", "name"], name="one_row_per_namespace")]

    def __str__(self) -> str:
        return self.name
