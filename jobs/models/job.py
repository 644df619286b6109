from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from accounts.encryption import EncryptedJSONField
from jobs.models.explained import Explained
from jobs.models.lease import Leased
from jobs.models.reasons import Reason
from jobs.models.states import FINAL_STATES, State
from jobs.models.why import Why
from jobs.planning import ResolvedSpec
from pools.profiles.schema import common_unit

if TYPE_CHECKING:
    from jobs.models.attempt import Attempt

ARCHIVE_DELAY = timedelta(minutes=1)  # Its pods go meanwhile, and its last lines are stored.


class LogForm(models.TextChoices):
    PLAIN = "plain"
    PACKED = "packed"
    MOVED = "moved"  # To the console's bucket.


class Job(Explained, Leased):
    # What was submitted.
    id = models.CharField(primary_key=True, max_length=10)
    name = models.TextField()
    kind = models.CharField(max_length=20)
    workspace = models.ForeignKey("accounts.Workspace", models.PROTECT, related_name="jobs")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="jobs")
    pools = models.ManyToManyField("pools.Pool", related_name="jobs")
    spec = models.JSONField(default=dict)
    spec_version = models.PositiveSmallIntegerField(default=1)
    secrets: Any = EncryptedJSONField(default=dict, blank=True)
    idempotency_key = models.CharField(max_length=200, blank=True)
    instance_count = models.PositiveIntegerField(default=1)
    cards = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    # What people have asked for since.
    priority = models.IntegerField(default=0)
    stop_requested_at = models.DateTimeField(null=True, blank=True)
    stop_reason = models.JSONField(default=dict, blank=True)  # Empty if a person asked and gave none.
    release_requested_at = models.DateTimeField(null=True, blank=True)
    delete_requested_at = models.DateTimeField(null=True, blank=True)
    requeued_at = models.DateTimeField(null=True, blank=True)  # By an admin.

    # The admitter's verdict on a queued job.
    waiting = models.JSONField(default=dict, blank=True)
    refusal = models.TextField(blank=True)  # Why today's settings rule it out.
    ruled_out = models.JSONField(default=list, blank=True)  # The pools of each choice that they rule out.
    estimated_start = models.DateTimeField(null=True, blank=True)
    estimate_basis = models.CharField(max_length=12, blank=True)
    preempted_by = models.JSONField(
        default=list, blank=True
    )  # The IDs of jobs that it may not preempt in turn.

    # What the reconciler has found.
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    attempt_number = models.PositiveIntegerField(default=1)
    assignment = models.JSONField(default=list, blank=True)  # Its last, if it has a choice of pools.
    commits = models.JSONField(default=dict, blank=True)  # By pool name.
    avoid_nodes = models.JSONField(default=dict, blank=True)  # Names of faulty nodes, by pool name.
    not_before = models.DateTimeField(null=True, blank=True)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    hung_since = models.DateTimeField(null=True, blank=True)
    retained_until = models.DateTimeField(null=True, blank=True)  # Set only while containers are kept.
    metrics_due_at = models.DateTimeField(null=True, blank=True)  # Set until its last values are stored.

    # See jobs.logs.archiving.
    log_form = models.CharField(
        max_length=6, choices=LogForm, default=LogForm.PLAIN, db_default=LogForm.PLAIN
    )
    archive_due_at = models.DateTimeField(null=True, blank=True)

    # The reconciler's work queue: see jobs.models.work_queue.
    enqueued_at = models.DateTimeField(null=True, blank=True, db_index=True)
    wake_at = models.DateTimeField(null=True, blank=True, db_index=True)

    class Meta:
        ordering = ["-created_at", "-id"]
        indexes = [
            models.Index(fields=["-created_at", "-id"]),
            models.Index(fields=["workspace", "-created_at"]),
            models.Index(fields=["state", "-created_at"]),
            models.Index(fields=["state", "kind", "-created_at"]),
            models.Index(fields=["workspace", "state", "kind", "-created_at"]),
            models.Index(fields=["owner", "-created_at"]),
            models.Index(fields=["kind", "-created_at"]),
            models.Index(fields=["finished_at"], condition=models.Q(state="failed"), name="failed_jobs"),
            models.Index(
                fields=["-metrics_due_at"],
                condition=models.Q(metrics_due_at__isnull=False),
                name="metrics_due",
            ),
            models.Index(
                fields=["archive_due_at"],
                condition=models.Q(archive_due_at__isnull=False),
                name="archive_due",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "idempotency_key"],
                condition=~models.Q(idempotency_key=""),
                name="one_job_per_idempotency_key",
            )
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.id})"

    def get_absolute_url(self) -> str:
        return reverse("jobs:detail", args=[self.id])

    @property
    def state_label(self) -> str:
        return str(State(self.state).label)  # get_state_display would translate them all.

    @property
    def reason(self) -> str:
        return (self.why_waiting if self.state == State.QUEUED and self.waiting else self.why).sentence

    @property
    def why_waiting(self) -> Reason:
        return Reason.load(self.waiting)

    @property
    def why_stopped(self) -> Reason:
        return Reason.load(self.stop_reason, Why.STOPPED)

    @property
    def waiting_since(self) -> datetime:
        """What its age in the queue counts from."""
        return self.requeued_at or self.created_at

    @property
    def has_choice(self) -> bool:
        return any("other_pools" in task for task in self.spec.get("tasks", ()))

    @property
    def named_pools(self) -> list[str]:
        tasks = self.spec.get("tasks", ())
        return [name for task in tasks for name in (task["pool"], *task.get("other_pools", ()))]

    @property
    def has_open_choice(self) -> bool:
        return self.has_choice and (self.state == State.QUEUED or not self.assignment)

    @property
    def pool_names(self) -> list[str]:
        """Where it runs or last ran. While it waits, all the pools that it may get."""
        is_chosen = self.assignment and not self.has_open_choice
        return [pool for pool, _instances in self.assignment] if is_chosen else self.named_pools

    @property
    def most_instances(self) -> int:
        """Of any attempt. Those of an elastic job differ."""
        return self.spec["tasks"][0]["instances"] if "min_instances" in self.spec else self.instance_count

    @property
    def finished(self) -> bool:
        return self.state in FINAL_STATES

    @property
    def metrics_pending(self) -> bool:
        return self.metrics_due_at is not None

    @property
    def output_name(self) -> str:
        """The name of its output folder, which is that of the first job to use it."""
        return self.spec.get("continues") or self.pk

    @cached_property
    def unit(self) -> str:
        return common_unit(pool.profile.settings for pool in self.pools.all())

    @property
    def latest_attempt(self) -> "Attempt":
        return self.attempts.get(number=self.attempt_number)

    def finish(self, state: str, why: Reason, now: datetime) -> None:
        self.state, self.why, self.finished_at = state, why, now
        self.metrics_due_at = now if self.started_at else None
        self.archive_due_at = now + ARCHIVE_DELAY

    def last_resolved(self) -> ResolvedSpec | None:
        """Return what its last admitted attempt ran with."""
        stored = self.attempts.exclude(resolved={}).values_list("resolved", flat=True).last()
        return ResolvedSpec.model_validate(stored) if stored else None


class DeletedJob(models.Model):
    """Keeps an ID from being used again: it names the job's objects, logs and output folder."""

    id = models.CharField(primary_key=True, max_length=10)

    def __str__(self) -> str:
        return self.id
