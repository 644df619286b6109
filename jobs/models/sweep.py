from typing import Any

from django.conf import settings
from django.db import models
from django.db.models.functions import Coalesce, NullIf
from django.urls import reverse
from django.utils import timezone

from accounts.encryption import EncryptedJSONField
from jobs.models.job import Job
from jobs.models.reasons import Reason
from jobs.models.states import State
from jobs.planning.spec.sweep import SweepSettings


class Sweep(models.Model):
    id = models.CharField(primary_key=True, max_length=10)
    name = models.TextField()
    workspace = models.ForeignKey("accounts.Workspace", models.PROTECT, related_name="sweeps")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="sweeps")
    spec = models.JSONField()  # A trial's, but for the parameters that vary.
    secrets: Any = EncryptedJSONField(default=dict, blank=True)
    stored_settings = models.JSONField()
    trial_count = models.PositiveIntegerField()  # Once all are made.
    idempotency_key = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    stop_requested_at = models.DateTimeField(null=True, blank=True)
    stop_reason = models.JSONField(default=dict, blank=True)
    delete_requested_at = models.DateTimeField(null=True, blank=True)

    commits = models.JSONField(default=dict, blank=True)  # Those of the first trial to fetch, by pool name.
    first_rung = models.FloatField(null=True, blank=True)  # Where trials are first compared.
    finished_at = models.DateTimeField(null=True, blank=True, db_index=True)

    class Meta:
        ordering = ["-created_at", "-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "idempotency_key"],
                condition=~models.Q(idempotency_key=""),
                name="one_sweep_per_idempotency_key",
            )
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.id})"

    def get_absolute_url(self) -> str:
        return reverse("jobs:sweep", args=[self.id])

    @property
    def settings(self) -> SweepSettings:
        return SweepSettings.model_validate(self.stored_settings)

    @property
    def why_stopped(self) -> Reason:
        return Reason.load(self.stop_reason)

    @property
    def state(self) -> State:
        """An ended sweep has succeeded if any trial has."""
        if not self.finished_at:
            return State.STOPPING if self.stop_requested_at else State.RUNNING
        if self.stop_requested_at:
            return State.STOPPED
        return State.SUCCEEDED if self.trials.filter(result=State.SUCCEEDED).exists() else State.FAILED

    @property
    def state_label(self) -> str:
        return str(self.state.label)

    def count_trials(self) -> dict[State, int]:
        """Return how many trials are in each state. Those that are still to be made count as queued."""
        state = Coalesce("job__state", NullIf("result", models.Value("")), models.Value(State.STOPPED.value))
        counts = dict(self.trials.order_by().values_list(state).annotate(models.Count("pk")))
        unmade = 0 if self.stop_requested_at else self.trial_count - sum(counts.values())
        counts[State.QUEUED] = counts.get(State.QUEUED, 0) + unmade
        return {each: counts[each] for each in State if counts.get(each)}


class Trial(models.Model):
    """It outlives its job, so that a search neither repeats nor forgets it."""

    sweep = models.ForeignKey(Sweep, models.CASCADE, related_name="trials")
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="trial")
    number = models.PositiveIntegerField()
    parameters = models.JSONField()
    released = models.BooleanField(default=False)  # Its job may join the queue.

    # What its curve showed when it was last read.
    scored_at = models.DateTimeField(null=True, blank=True)
    score = models.FloatField(null=True, blank=True)  # The metric's last value.
    diverged = models.BooleanField(default=False)  # That value is not finite.
    reached = models.FloatField(null=True, blank=True)  # The x of that value.
    rungs = models.JSONField(default=list, blank=True)  # Its value at each rung that it has passed.
    result = models.CharField(max_length=10, choices=State, blank=True)  # Set once the rest is final.
    stopped_early = models.BooleanField(default=False)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["sweep", "number"], name="one_trial_per_number")]

    def __str__(self) -> str:
        return f"{self.sweep_id} trial {self.number}"

    @property
    def state(self) -> str:
        return self.job.state if self.job else self.result or State.STOPPED

    @property
    def shown_job(self) -> Job | None:
        return self.job if self.job and not self.job.delete_requested_at else None
