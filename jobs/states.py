"""The states of jobs, attempts and instances."""

from enum import StrEnum

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _


class State(TextChoices):
    """Of a job, and of each of its attempts."""

    QUEUED = "queued", _("Queued")
    STARTING = "starting", _("Starting")
    RUNNING = "running", _("Running")
    STOPPING = "stopping", _("Stopping")
    SUCCEEDED = "succeeded", _("Succeeded")
    FAILED = "failed", _("Failed")
    STOPPED = "stopped", _("Stopped")


class InstanceState(TextChoices):
    PENDING = "pending", _("Pending")
    RUNNING = "running", _("Running")
    SUCCEEDED = "succeeded", _("Succeeded")
    FAILED = "failed", _("Failed")
    STOPPED = "stopped", _("Stopped")  # Ended by Trainshed, so never the cause of a failure.


class Step(StrEnum):
    """An attempt's way through one pool. A pool that cannot be reached holds up no other."""

    CREATED = "created"
    CLOSED = "closed"  # Its containers were told to end.
    DOWN = "down"  # They have.
    DELETED = "deleted"
    CLEARED = "cleared"  # Nothing of it remains.


ACTIVE_STATES = (State.QUEUED, State.STARTING, State.RUNNING, State.STOPPING)
FINAL_STATES = (State.SUCCEEDED, State.FAILED, State.STOPPED)
ENDED_INSTANCE_STATES = (InstanceState.SUCCEEDED, InstanceState.FAILED, InstanceState.STOPPED)
