from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from core.api.errors import FieldErrorSerializer
from jobs.admission.scheduler import Basis
from jobs.models import Attempt, Event, Instance, Job
from jobs.planning import JobSpec


@extend_schema_field(JobSpec)  # type: ignore[arg-type]
class SpecField(serializers.JSONField):
    pass


class BasisField(serializers.ChoiceField):
    def __init__(self) -> None:
        text = "How sure the estimate is. With time_limits, it is the latest start."
        super().__init__([each.value for each in Basis], allow_null=True, read_only=True, help_text=text)

    def to_representation(self, value: str) -> Any:
        return value or None


@extend_schema_field({"type": "object", "additionalProperties": {"type": ["number", "string"]}})
class MetricsField(serializers.Field):
    def __init__(self) -> None:
        super().__init__(
            read_only=True, help_text="The last value of each curve, soon after the job has ended."
        )

    def to_representation(self, metrics: Any) -> dict[str, float | str]:
        return {each.name: each.value for each in metrics.all()}


class JobSerializer(serializers.ModelSerializer):
    estimate_basis = BasisField()
    reason = serializers.CharField(help_text="Why the job is in this state, as a sentence.")
    workspace = serializers.CharField(source="workspace.name")
    owner = serializers.CharField(source="owner.username")
    pools = serializers.SerializerMethodField()
    attempt = serializers.IntegerField(source="attempt_number", help_text="The latest attempt, from 1.")
    url = serializers.SerializerMethodField(help_text="The job's page.")
    spec = SpecField()
    labels = serializers.SerializerMethodField()
    parameters = serializers.SerializerMethodField()
    metrics = MetricsField()
    metrics_pending = serializers.BooleanField(help_text="It has ended, and `metrics` is still being read.")
    sweep = serializers.CharField(source="trial.sweep_id", allow_null=True, help_text="If it is a trial.")

    class Meta:
        model = Job
        fields = [
            "id",
            "name",
            "kind",
            "state",
            "reason",
            "workspace",
            "owner",
            "pools",
            "instance_count",
            "cards",
            "priority",
            "attempt",
            "commits",
            "labels",
            "parameters",
            "metrics",
            "metrics_pending",
            "sweep",
            "created_at",
            "estimated_start",
            "estimate_basis",
            "started_at",
            "finished_at",
            "hung_since",
            "retained_until",
            "url",
            "spec",
        ]

    def get_pools(self, job: Job) -> list[str]:
        return job.pool_names

    def get_labels(self, job: Job) -> dict[str, str]:
        return job.spec.get("labels", {})

    def get_parameters(self, job: Job) -> dict[str, Any]:
        return job.spec.get("parameters", {})

    def get_url(self, job: Job) -> str:
        return self.context["request"].build_absolute_uri(job.get_absolute_url())


class AttemptSerializer(serializers.ModelSerializer):
    reason = serializers.CharField()
    started_at = serializers.DateTimeField(allow_null=True)
    released_at = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = Attempt
        fields = ["number", "state", "reason", "created_at", "started_at", "finished_at", "released_at"]


class InstanceSerializer(serializers.ModelSerializer):
    reason = serializers.CharField()

    class Meta:
        model = Instance
        fields = [
            "rank",
            "role",
            "name",
            "pool",
            "node",
            "state",
            "reason",
            "exit_code",
            "alive",
            "image_digest",
            "started_at",
            "finished_at",
        ]


class JobDetailSerializer(JobSerializer):
    instances = InstanceSerializer(
        many=True,
        source="latest_attempt.instances",
        help_text="Of the latest attempt, once it has left the queue.",
    )

    class Meta(JobSerializer.Meta):
        fields = [*JobSerializer.Meta.fields, "instances"]


class SubmittedJobSerializer(JobDetailSerializer):
    warnings = serializers.SerializerMethodField(help_text="Pre-flight's. A repeated request has none.")

    class Meta(JobDetailSerializer.Meta):
        fields = [*JobDetailSerializer.Meta.fields, "warnings"]

    @extend_schema_field(FieldErrorSerializer(many=True))
    def get_warnings(self, _job: Job) -> list[dict[str, str]]:
        return [finding.as_dict() for finding in self.context["warnings"]]


class EventSerializer(serializers.ModelSerializer):
    attempt = serializers.IntegerField(source="attempt_number")
    message = serializers.CharField(source="reason")

    class Meta:
        model = Event
        fields = [
            "at",
            "attempt",
            "source",
            "warning",
            "state",
            "pool",
            "subject",
            "title",
            "count",
            "message",
        ]


class ReportSerializer(serializers.Serializer):
    errors = FieldErrorSerializer(many=True)  # type: ignore[assignment]
    warnings = FieldErrorSerializer(many=True)
    manifests = serializers.ListField(child=serializers.DictField())


class ImportSerializer(serializers.Serializer):
    text = serializers.CharField(trim_whitespace=False, help_text="A manifest, an sbatch script or a spec.")
    pool = serializers.CharField(
        default="", allow_blank=True, allow_null=True, help_text="Chosen, unless given."
    )
    workspace = serializers.CharField(default="", allow_blank=True, allow_null=True)


class ImportedSerializer(serializers.Serializer):
    spec = serializers.DictField(help_text="A JobSpec, perhaps without a name, pool, image or command.")
    notes = serializers.ListField(child=serializers.CharField(), help_text="What was changed or left out.")
    sweep = serializers.DictField(
        allow_null=True, help_text="For a sweep or a job array: what `sweeps/` takes beside the spec."
    )


class LabelsSerializer(serializers.Serializer):
    labels = serializers.JSONField(help_text="All that the job is to have, as in a spec.")


class PrioritySerializer(serializers.Serializer):
    priority = serializers.IntegerField(min_value=-100, max_value=100)


class ReasonSerializer(serializers.Serializer):
    reason = serializers.CharField(default="", allow_blank=True, help_text="For the job's owner.")


class AttemptQuerySerializer(serializers.Serializer):
    attempt = serializers.IntegerField(
        required=False, min_value=1, max_value=10**6, help_text="The latest, unless given."
    )
