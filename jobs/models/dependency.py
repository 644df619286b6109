from django.db import models

from jobs.models.job import Job


class Dependency(models.Model):
    """One job that another waits for. It keeps what it needs of that job, which may be deleted meanwhile."""

    class When(models.TextChoices):
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        ENDED = "ended"
        FOLDER_FREE = "folder_free"  # The job continues it: any end will do, and so will its deletion.

    job = models.ForeignKey(Job, models.CASCADE, related_name="dependencies")
    earlier_id = models.CharField(max_length=10, db_index=True)
    earlier_name = models.TextField()
    when = models.CharField(max_length=12, choices=When)
    met = models.BooleanField(default=False)

    folder = models.CharField(
        max_length=10, blank=True, db_index=True
    )  # Its output's. Empty if it never ran.
    outputs = models.JSONField(default=dict, blank=True)  # Each task's `output`, by pool name.

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.earlier_name} ({self.earlier_id})"
