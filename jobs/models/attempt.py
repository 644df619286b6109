from datetime import datetime
from typing import Any, Self

from django.db import models
from django.utils import timezone

from accounts.encryption import EncryptedJSONField
from jobs.models.explained import Explained
from jobs.models.job import Job
from jobs.models.reasons import Reason
from jobs.models.states import ENDED_INSTANCE_STATES, InstanceState, Phase, State, Step
from jobs.models.why import Why


class AttemptQuerySet(models.QuerySet):
    def unreleased(self) -> Self:
        return self.exclude(phase=Phase.RELEASED)


class Attempt(Explained):
    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts")
    number = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(default=timezone.now)

    # What admission gave it.
    resolved = models.JSONField(default=dict)  # The spec with the pools' settings at that time.
    secrets: Any = EncryptedJSONField(null=True, blank=True)  # Its pools' and workspace's, until its release.
    terms = models.JSONField(default=dict)  # The scheduler's `Terms`.
    passed = models.JSONField(
        default=list
    )  # The IDs of the waiting jobs whose reserved resources it borrows.

    # Set by the scheduler or an admin, to have it end and another attempt follow.
    requeue_requested_at = models.DateTimeField(null=True, blank=True)
    requeue_reason = models.JSONField(default=dict, blank=True)

    # What the reconciler has found.
    phase = models.CharField(max_length=12, choices=Phase, default=Phase.QUEUED)
    phase_times = models.JSONField(default=dict, blank=True)  # When each Phase was entered.
    steps = models.JSONField(default=dict, blank=True)  # When each Step was taken, by pool name.
    unreachable = models.JSONField(default=dict, blank=True)  # Since when, by pool name.
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    finished_at = models.DateTimeField(null=True, blank=True)  # The result was known.
    diagnosed = models.JSONField(null=True, blank=True)  # The arguments of the reason found in its logs.
    absent = models.JSONField(default=dict, blank=True)  # The ranks that stacks showed outside a collective.
    retry = models.BooleanField(null=True)  # Another attempt follows. None until the logs are in.

    objects = AttemptQuerySet.as_manager()

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["job", "number"], name="one_attempt_per_number")]
        indexes = [
            models.Index(fields=["job"], condition=~models.Q(phase="released"), name="unreleased_attempts")
        ]

    def __str__(self) -> str:
        return f"{self.job_id} attempt {self.number}"

    @property
    def best_reason(self) -> Reason:
        return Reason(Why.DIAGNOSED, self.diagnosed) if self.diagnosed else self.why

    @property
    def why_requeued(self) -> Reason:
        return Reason.load(self.requeue_reason)

    @property
    def started_at(self) -> datetime | None:
        return self.entered(Phase.RUNNING)

    @property
    def halted_at(self) -> datetime | None:
        """When the commands were told to end."""
        return self.entered(Phase.RETAINED) or self.entered(Phase.TERMINATING)

    @property
    def released_at(self) -> datetime | None:
        return self.entered(Phase.RELEASED)

    @property
    def is_over(self) -> bool:
        """Whether its commands have ended and its logs are in."""
        return self.retry is not None or self.phase == Phase.RELEASED

    def enter(self, phase: Phase, now: datetime) -> None:
        self.phase, self.phase_times = phase, self.phase_times | {phase: now.isoformat()}

    def entered(self, phase: Phase) -> datetime | None:
        at = self.phase_times.get(phase)
        return datetime.fromisoformat(at) if at else None

    def step_at(self, pool: str, step: Step) -> datetime | None:
        at = self.steps.get(pool, {}).get(step)
        return datetime.fromisoformat(at) if at else None

    def take_step(self, pool: str, step: Step, now: datetime) -> None:
        self.steps = self.steps | {pool: {step: now.isoformat()} | self.steps.get(pool, {})}

    def undo_step(self, pool: str, step: Step) -> None:
        kept = {name: at for name, at in self.steps.get(pool, {}).items() if name != step}
        self.steps = self.steps | {pool: kept}


class Instance(Explained):
    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="instances")
    pool = models.CharField(max_length=63)  # A name, because an instance's history outlives its pool.
    name = models.CharField(max_length=63)
    role = models.CharField(max_length=20)
    rank = models.PositiveIntegerField()

    uid = models.CharField(max_length=64, blank=True)
    node = models.CharField(max_length=253, blank=True)
    address = models.CharField(max_length=45, blank=True)
    image_digest = models.TextField(blank=True)
    state = models.CharField(max_length=10, choices=InstanceState, default=InstanceState.PENDING)
    exit_code = models.IntegerField(null=True, blank=True)
    alive = models.BooleanField(default=False)  # Its container runs, perhaps only because it is retained.
    troubled_since = models.DateTimeField(null=True, blank=True)  # In trouble that may yet pass.
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    logs_drained = models.BooleanField(default=False)  # The only field that the log collector writes.

    class Meta:
        ordering = ["rank"]
        constraints = [models.UniqueConstraint(fields=["attempt", "rank"], name="one_instance_per_rank")]

    def __str__(self) -> str:
        return self.name

    @property
    def ended(self) -> bool:
        return self.state in ENDED_INSTANCE_STATES

    @property
    def retained(self) -> bool:
        return self.ended and self.alive
