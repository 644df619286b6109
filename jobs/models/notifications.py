from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.encryption import EncryptedTextField


class EventType(models.TextChoices):
    FAILED = "failed", _("Failed")
    HUNG = "hung", _("Hung")
    FINISHED = "finished", _("Succeeded")
    IDLE = "idle", _("Idle")
    PREEMPTED = "preempted", _("Preempted")  # Or stopped or requeued by an admin.
    NODE = "node", _("Node quarantined")  # For site admins.


class Channel(models.Model):
    """A chat room, a webhook or a mail server, as an Apprise URL."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    url = EncryptedTextField()
    service = models.CharField(max_length=100)
    is_email = models.BooleanField(default=False)  # Then each user is written to at their own address.
    problem = models.TextField(blank=True)  # Of the last message, if it failed.
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Subscription(models.Model):
    """A user wants to hear through a channel when one of their jobs comes to an occasion."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="subscriptions")
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="subscriptions")
    occasion = models.CharField(max_length=10, choices=EventType)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "channel", "occasion"], name="one_subscription")
        ]

    def __str__(self) -> str:
        return f"{self.occasion} to {self.channel}"


class Notice(models.Model):
    """A message that is to be sent while `due_at` is set. The row stays, so that none is sent twice."""

    job = models.ForeignKey("jobs.Job", models.CASCADE, null=True, related_name="notices")
    admin = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+"
    )  # Without a job.
    attempt = models.PositiveIntegerField(default=0)
    occasion = models.CharField(max_length=10, choices=EventType)
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="notices")
    title = models.TextField()
    body = models.TextField()
    tries = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["job", "attempt", "occasion", "channel"], name="one_notice")
        ]

    def __str__(self) -> str:
        return self.title
