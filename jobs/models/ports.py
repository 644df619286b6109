from django.db import models
from django.utils import timezone

from jobs.models.attempt import Attempt
from jobs.models.job import Job


class PortSession(models.Model):
    """Lets one browser use one port of an instance, for as long as its session with the console lasts."""

    session = models.ForeignKey("sessions.Session", models.CASCADE, related_name="+")
    job = models.ForeignKey(Job, models.CASCADE, related_name="+")
    rank = models.PositiveIntegerField()
    port_name = models.CharField(max_length=20)
    digest = models.CharField(max_length=64, unique=True)  # Of its ticket, and then of its cookie.
    redeemed = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.port_name} of {self.job_id}"


class AppUse(models.Model):
    """When an app, such as a notebook, was last known to be in use."""

    attempt = models.OneToOneField(Attempt, models.CASCADE, primary_key=True, related_name="app_use")
    used_at = models.DateTimeField()
    checked_at = models.DateTimeField(null=True)  # When it was last found overdue, and so looked into.

    def __str__(self) -> str:
        return f"use of attempt {self.pk}"
