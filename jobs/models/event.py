from django.db import models
from django.utils import timezone

from jobs.models.explained import Explained
from jobs.models.job import Job
from jobs.models.states import State


class Event(Explained):
    """A step of a job's timeline, or something that Kubernetes said about one of its objects."""

    class Source(models.TextChoices):
        TIMELINE = "timeline"
        KUBERNETES = "kubernetes"

    job = models.ForeignKey(Job, models.CASCADE, related_name="events")
    attempt_number = models.PositiveIntegerField(default=1)
    source = models.CharField(max_length=10, choices=Source, default=Source.TIMELINE)
    at = models.DateTimeField(default=timezone.now)
    warning = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State, blank=True)  # The state that the job entered.

    # Of Kubernetes events only.
    uid = models.CharField(max_length=64, blank=True)
    pool = models.CharField(max_length=63, blank=True)
    subject = models.CharField(max_length=253, blank=True)  # The object's name.
    title = models.CharField(max_length=128, blank=True)  # Such as "FailedScheduling".
    count = models.PositiveIntegerField(default=1)

    class Meta:
        ordering = ["at", "id"]
        indexes = [models.Index(fields=["job", "source", "at"])]
        constraints = [
            models.UniqueConstraint(
                fields=["job", "uid"], condition=~models.Q(uid=""), name="one_event_per_uid"
            )
        ]

    def __str__(self) -> str:
        return self.reason
