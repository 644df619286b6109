from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field, extend_schema_view
from rest_framework import mixins, serializers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api.errors import ErrorsSerializer, FieldErrorSerializer
from jobs.models import State, Sweep, Trial
from jobs.models.access import visible_sweeps
from jobs.planning import Finding, Invalid, JobSpec
from jobs.planning.plan import JOB_ID_PATTERN
from jobs.planning.spec.sweep import SweepSettings
from jobs.sweeps import actions, scoring
from jobs.sweeps.checks import check_sweep
from jobs.web.api.base import FindingsViewSet
from jobs.web.api.jobs import IDEMPOTENCY_KEY
from jobs.web.api.serializers import ReportSerializer, SpecField
from jobs.web.filters import is_called

EXAMPLE = OpenApiExample(
    "Three learning rates, two at a time",
    {
        "spec": {"name": "lr", "kind": "single", "tasks": [{"pool": "local", "command": "echo loss=$LR"}]},
        "parameters": {"LR": [0.1, 0.01, 0.001]},
        "max_running": 2,
    },
    request_only=True,
)


class NewSweep(SweepSettings):
    spec: JobSpec


@extend_schema_field(SweepSettings)  # type: ignore[arg-type]
class SettingsField(serializers.JSONField):
    pass


class TrialSerializer(serializers.ModelSerializer):
    job = serializers.CharField(source="shown_job.pk", allow_null=True, help_text="Null once it is deleted.")
    state = serializers.ChoiceField(State.choices)
    parameters = serializers.DictField()

    class Meta:
        model = Trial
        fields = ["number", "job", "state", "parameters", "score", "reached", "diverged", "stopped_early"]
        extra_kwargs = {
            "score": {"help_text": "The metric's last value."},
            "reached": {"help_text": "The step of that value."},
        }


class SweepSerializer(serializers.ModelSerializer):
    state = serializers.ChoiceField(State.choices)
    reason = serializers.CharField(source="why_stopped.sentence", help_text="Why it was stopped, if it was.")
    workspace = serializers.CharField(source="workspace.name")
    owner = serializers.CharField(source="owner.username")
    counts = serializers.DictField(
        source="count_trials", child=serializers.IntegerField(), help_text="Its trials, by state."
    )
    best = serializers.SerializerMethodField()
    url = serializers.SerializerMethodField(help_text="The sweep's page.")
    settings = SettingsField(source="stored_settings")
    spec = SpecField()

    class Meta:
        model = Sweep
        fields = [
            *("id", "name", "state", "reason", "workspace", "owner", "trial_count", "counts", "best"),
            *("commits", "created_at", "finished_at", "url", "settings", "spec"),
        ]

    @extend_schema_field(TrialSerializer(allow_null=True))
    def get_best(self, sweep: Sweep) -> dict[str, Any] | None:
        best = scoring.best_trial(sweep)
        return TrialSerializer(best).data if best else None

    def get_url(self, sweep: Sweep) -> str:
        return self.context["request"].build_absolute_uri(sweep.get_absolute_url())


class SubmittedSweepSerializer(SweepSerializer):
    warnings = FieldErrorSerializer(many=True, help_text="Pre-flight's. A repeated request has none.")

    class Meta(SweepSerializer.Meta):
        fields = [*SweepSerializer.Meta.fields, "warnings"]


class SweepReportSerializer(ReportSerializer):
    trial_count = serializers.IntegerField()
    trials = serializers.ListField(
        child=serializers.DictField(), help_text="The parameters of the trials that would be made at once."
    )


class SweepFilter(django_filters.FilterSet):
    called = django_filters.CharFilter(
        method="by_what_it_is_called", help_text="A whole name, or the start of an ID."
    )

    def by_what_it_is_called(self, sweeps: QuerySet[Sweep], _field: str, text: str) -> QuerySet[Sweep]:
        return sweeps.filter(is_called(text, sweeps))


@extend_schema_view(
    list=extend_schema(summary="List sweeps, newest first"),
    retrieve=extend_schema(summary="Read a sweep, with its best trial"),
)
class SweepViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, FindingsViewSet):
    queryset = Sweep.objects.none()  # For the schema.
    serializer_class = SweepSerializer
    lookup_url_kwarg = "sweep_id"
    lookup_value_regex = JOB_ID_PATTERN

    @property
    def filterset_class(self) -> type[SweepFilter] | None:
        return SweepFilter if self.action == "list" else None

    def get_queryset(self) -> QuerySet[Sweep]:
        if getattr(self, "swagger_fake_view", False):
            return self.queryset
        sweeps = visible_sweeps(self.user).select_related("workspace", "owner")
        return sweeps.defer("secrets", "workspace__secret_env")

    @extend_schema(
        summary="Start a sweep",
        request=NewSweep,
        parameters=[IDEMPOTENCY_KEY],
        examples=[EXAMPLE],
        responses={201: SubmittedSweepSerializer, 400: ErrorsSerializer},
    )
    def create(self, request: Request) -> Response:
        key = request.headers.get("Idempotency-Key", "").strip()
        warnings: list[Finding] = []
        sweep = actions.submit(self.user, request.data, key, warnings=warnings)
        reply = {**self.get_serializer(sweep).data, "warnings": [each.as_dict() for each in warnings]}
        return Response(reply, status.HTTP_201_CREATED)

    @extend_schema(
        summary="Check a sweep and preview its first trial's manifests",
        description="Creates nothing.",
        request=NewSweep,
        examples=[EXAMPLE],
        responses=SweepReportSerializer,
    )
    @action(["post"], detail=False)
    def check(self, request: Request) -> Response:
        try:
            checked = check_sweep(self.user, request.data)
        except Invalid as refusal:
            errors = [finding.as_dict() for finding in refusal.findings]
            return Response(
                {"errors": errors, "warnings": [], "manifests": [], "trial_count": 0, "trials": []}
            )
        counted = {"trial_count": checked.trial_count, "trials": checked.points}
        return Response({**ReportSerializer(checked.report).data, **counted})

    @extend_schema(summary="Delete a sweep with all its trials")
    def destroy(self, request: Request, sweep_id: str) -> Response:
        actions.delete(self.user, self.get_object())
        return Response(status=status.HTTP_204_NO_CONTENT)

    @extend_schema(
        summary="Stop all of a sweep's trials",
        request=None,
        responses={200: SweepSerializer, 403: ErrorsSerializer},
    )
    @action(["post"], detail=True)
    def stop(self, request: Request, sweep_id: str) -> Response:
        actions.stop(self.user, self.get_object())
        return self.retrieve(request)

    @extend_schema(summary="List a sweep's trials, by number", responses=TrialSerializer(many=True))
    @action(["get"], detail=True)
    def trials(self, request: Request, sweep_id: str) -> Response:
        trials = self.get_object().trials.select_related("job").defer("job__secrets", "job__spec")
        return self.paged(trials, TrialSerializer)
