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


class Phase(TextChoices):
    """What the reconciler is doing with an attempt. It only moves down this list, and may skip."""

    QUEUED = "queued"
    STARTING = "starting"
    RUNNING = "running"  # Every instance has started.
    RETAINED = "retained"  # The commands were told to end, and the containers stay.
    TERMINATING = "terminating"  # The containers, too, are to end.
    RELEASED = "released"  # Nothing of it remains in any pool.


class Step(StrEnum):
    """What has happened to an attempt in one pool. Each pool goes at its own pace."""

    CREATED = "created"
    DEQUEUED = "dequeued"  # It is not in the cluster's own queue. The start deadline counts from here.
    TEST_STARTED = "test_started"  # Of its nodes, if the job asks for that.
    TESTED = "tested"
    STOP_REQUESTED = "stop_requested"  # Its containers were told to end.
    STOPPED = "stopped"
    EVENT_FILES_SEEN = "event_files_seen"  # A wrapper found some in the output when its command ended.
    SCALARS_READ = "scalars_read"  # The event files were read after the attempt's result was known.
    LAST_SCALARS_READ = "last_scalars_read"  # And after its containers had ended.
    DELETE_REQUESTED = "delete_requested"
    STUCK = "stuck"  # A node has not confirmed the deletion, and a retry must wait for that.
    DELETED = "deleted"  # Nothing of it remains.


ACTIVE_STATES = (State.QUEUED, State.STARTING, State.RUNNING, State.STOPPING)
FINAL_STATES = (State.SUCCEEDED, State.FAILED, State.STOPPED)
ENDED_INSTANCE_STATES = (InstanceState.SUCCEEDED, InstanceState.FAILED, InstanceState.STOPPED)
