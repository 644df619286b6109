from datetime import datetime

from django.db import models
from django.utils import timezone

from jobs.models.explained import Explained
from jobs.models.job import Job
from jobs.reasons import Reason
from jobs.states import ENDED_INSTANCE_STATES, InstanceState, State, Step


class Attempt(Explained):
    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts")
    number = models.PositiveIntegerField(default=1)
    launch = models.JSONField(default=dict)  # The spec with the pools' settings frozen in.
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    diagnosed = models.JSONField(null=True, blank=True)  # The arguments of the reason found in its logs.
    retry = models.BooleanField(default=False)  # Another attempt follows this one.
    unreachable = models.JSONField(default=dict, blank=True)  # Since when, by pool name.
    steps = models.JSONField(default=dict, blank=True)  # When each Step was taken, by pool name.

    created_at = models.DateTimeField(default=timezone.now)
    admitted_at = models.DateTimeField(null=True, blank=True)
    scheduled_at = models.DateTimeField(null=True, blank=True)  # The start deadline counts from here.
    started_at = models.DateTimeField(null=True, blank=True)  # Every instance ran.
    finished_at = models.DateTimeField(null=True, blank=True)  # The result was known.
    halted_at = models.DateTimeField(null=True, blank=True)  # The commands were told to end.
    concluded_at = models.DateTimeField(null=True, blank=True)  # The logs were in, and `retry` was decided.
    retained_until = models.DateTimeField(null=True, blank=True)
    closed_at = models.DateTimeField(null=True, blank=True)  # The containers, too, were to end.
    released_at = models.DateTimeField(null=True, blank=True)  # Nothing of it remains in any pool.

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["job", "number"], name="one_attempt_per_number")]
        indexes = [
            models.Index(fields=["job"], condition=models.Q(released_at=None), name="unreleased_attempts")
        ]

    def __str__(self) -> str:
        return f"{self.job_id} attempt {self.number}"

    @property
    def best_reason(self) -> Reason:
        return Reason("diagnosed", self.diagnosed) if self.diagnosed else self.why

    def step_at(self, pool: str, step: Step) -> datetime | None:
        at = self.steps.get(pool, {}).get(step)
        return datetime.fromisoformat(at) if at else None

    def take_step(self, pool: str, step: Step, now: datetime) -> None:
        self.steps = self.steps | {pool: {step: now.isoformat()} | self.steps.get(pool, {})}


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
        indexes = [
            models.Index(
                fields=["pool", "-finished_at"], condition=models.Q(state="failed"), name="failed_instances"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def ended(self) -> bool:
        return self.state in ENDED_INSTANCE_STATES

    @property
    def retained(self) -> bool:
        return self.ended and self.alive
