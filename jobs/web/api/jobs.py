from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from core.api.errors import ErrorsSerializer, validated
from core.api.pagination import OffsetPages
from core.database import read_snapshot
from jobs.models import Job
from jobs.models.access import visible_jobs
from jobs.planning import Finding, JobSpec
from jobs.planning.plan import JOB_ID_PATTERN
from jobs.submission import actions, preflight
from jobs.submission.importers import import_text
from jobs.web.api import serializers
from jobs.web.api.base import FindingsViewSet
from jobs.web.filters import JobFilter
from jobs.web.pages.exports import manifests_file, spec_file

SPEC_EXAMPLE = OpenApiExample(
    "Two PyTorch instances",
    {
        "name": "llama-sft",
        "kind": "pytorch",
        "env": {"NCCL_DEBUG": "INFO"},
        "tasks": [
            {
                "pool": "a100",
                "instances": 2,
                "resources": {"cpu": "32", "memory": "256Gi", "accelerators": 8},
                "image": "registry.example/train:1.4",
                "command": "torchrun train.py",
            }
        ],
    },
    request_only=True,
)
IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    location=OpenApiParameter.HEADER,
    description="Up to 200 characters. A repeated request with the same key returns the same job.",
)
SECRETS_FROM = OpenApiParameter(
    "secrets_from",
    description="The ID of a job of your own. A secret that is null takes its value from there.",
)
YAML = "application/yaml"
CHANGED = {200: serializers.JobDetailSerializer, 400: ErrorsSerializer, 403: ErrorsSerializer}


@extend_schema_view(
    list=extend_schema(summary="List jobs, newest first"),
    retrieve=extend_schema(summary="Read a job"),
)
class JobViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, FindingsViewSet):
    queryset = Job.objects.none()  # For the schema.
    lookup_url_kwarg = "job_id"
    lookup_value_regex = JOB_ID_PATTERN

    @property
    def filterset_class(self) -> type[JobFilter] | None:
        return JobFilter if self.action == "list" else None

    def get_serializer_class(self) -> type[BaseSerializer]:
        return serializers.JobSerializer if self.action == "list" else serializers.JobDetailSerializer

    def get_queryset(self) -> QuerySet[Job]:
        if getattr(self, "swagger_fake_view", False):
            return self.queryset
        return (
            visible_jobs(self.user)
            .select_related("workspace", "owner", "trial")
            .prefetch_related("metrics")
            .defer("secrets", "workspace__secret_env")
        )

    def filter_queryset(self, queryset: QuerySet) -> QuerySet:
        if self.action == "list" and self.request.query_params.get("order", "").strip():
            self.pagination_class = OffsetPages
        return super().filter_queryset(queryset)

    @read_snapshot()
    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return super().retrieve(request, *args, **kwargs)

    @extend_schema(
        summary="Submit a job",
        description="Runs the same checks as `jobs/check/`. Errors refuse the job; warnings do not.",
        request=JobSpec,
        parameters=[IDEMPOTENCY_KEY, SECRETS_FROM],
        examples=[SPEC_EXAMPLE],
        responses={201: serializers.SubmittedJobSerializer, 400: ErrorsSerializer},
    )
    def create(self, request: Request) -> Response:
        key = request.headers.get("Idempotency-Key", "").strip()
        warnings: list[Finding] = []
        job = actions.submit(
            self.user,
            request.data,
            idempotency_key=key,
            secrets_from=self.secrets_source(),
            warnings=warnings,
        )
        reply = serializers.SubmittedJobSerializer(job, context={"request": request, "warnings": warnings})
        return Response(reply.data, status.HTTP_201_CREATED)

    @extend_schema(
        summary="Check a spec and preview its manifests",
        description="Creates nothing. The values of secrets are masked.",
        request=JobSpec,
        parameters=[SECRETS_FROM],
        examples=[SPEC_EXAMPLE],
        responses=serializers.ReportSerializer,
    )
    @action(["post"], detail=False)
    def check(self, request: Request) -> Response:
        report = preflight.check(self.user, request.data, None, self.secrets_source())
        return Response(serializers.ReportSerializer(report).data)

    @extend_schema(
        summary="Turn a manifest or an sbatch script into a spec",
        description="Creates nothing.",
        request=serializers.ImportSerializer,
        responses={200: serializers.ImportedSerializer, 400: ErrorsSerializer},
    )
    @action(["post"], detail=False, url_path="import", url_name="import")
    def import_job(self, request: Request) -> Response:
        imported = import_text(user=self.user, **validated(serializers.ImportSerializer, request.data))
        return Response(serializers.ImportedSerializer(imported).data)

    @extend_schema(summary="Delete a job and its logs", description="A running job is stopped first.")
    def destroy(self, request: Request, job_id: str) -> Response:
        actions.delete(self.user, self.get_object())
        return Response(status=status.HTTP_204_NO_CONTENT)

    @extend_schema(
        summary="Stop a job",
        description="The program gets SIGTERM, then `stop_grace_seconds` to end.",
        request=serializers.ReasonSerializer,
        responses=CHANGED,
    )
    @action(["post"], detail=True)
    def stop(self, request: Request, job_id: str) -> Response:
        job, is_json = self.get_object(), "json" in request.content_type
        given = validated(serializers.ReasonSerializer, request.data if is_json and request.data else {})
        actions.stop(self.user, job, given["reason"])
        return self.retrieve(request)

    @extend_schema(
        summary="Send a running job back to the queue",
        description="For the workspace's admins, who must give a reason. The program gets its time to save.",
        request=serializers.ReasonSerializer,
        responses=CHANGED,
    )
    @action(["post"], detail=True)
    def requeue(self, request: Request, job_id: str) -> Response:
        job, given = self.get_object(), validated(serializers.ReasonSerializer, request.data)
        actions.requeue(self.user, job, given["reason"])
        return self.retrieve(request)

    @extend_schema(summary="Release a job's retained containers", request=None, responses=CHANGED)
    @action(["post"], detail=True)
    def release(self, request: Request, job_id: str) -> Response:
        actions.release(self.user, self.get_object())
        return self.retrieve(request)

    @extend_schema(
        summary="Change a waiting job's priority", request=serializers.PrioritySerializer, responses=CHANGED
    )
    @action(["post"], detail=True)
    def priority(self, request: Request, job_id: str) -> Response:
        job, given = self.get_object(), validated(serializers.PrioritySerializer, request.data)
        actions.set_priority(self.user, job, given["priority"])
        return self.retrieve(request)

    @extend_schema(summary="Replace a job's labels", request=serializers.LabelsSerializer, responses=CHANGED)
    @action(["put"], detail=True)
    def labels(self, request: Request, job_id: str) -> Response:
        job, given = self.get_object(), validated(serializers.LabelsSerializer, request.data)
        actions.set_labels(self.user, job, given["labels"])
        return self.retrieve(request)

    @extend_schema(summary="List a job's attempts", responses=serializers.AttemptSerializer(many=True))
    @action(["get"], detail=True)
    def attempts(self, request: Request, job_id: str) -> Response:
        return self.paged(self.get_object().attempts.defer("resolved"), serializers.AttemptSerializer)

    @extend_schema(
        summary="List an attempt's instances, by rank",
        parameters=[serializers.AttemptQuerySerializer],
        responses=serializers.InstanceSerializer(many=True),
    )
    @action(["get"], detail=True)
    def instances(self, request: Request, job_id: str) -> Response:
        job, given = self.get_object(), validated(serializers.AttemptQuerySerializer, request.query_params)
        attempt = get_object_or_404(job.attempts, number=given.get("attempt", job.attempt_number))
        return self.paged(attempt.instances.all(), serializers.InstanceSerializer)

    @extend_schema(
        summary="List a job's timeline and Kubernetes events, oldest first",
        responses=serializers.EventSerializer(many=True),
    )
    @action(["get"], detail=True)
    def events(self, request: Request, job_id: str) -> Response:
        return self.paged(self.get_object().events.all(), serializers.EventSerializer)

    @extend_schema(summary="Download a job's spec", responses={(200, YAML): JobSpec})
    @action(["get"], detail=True)
    def spec(self, request: Request, job_id: str) -> HttpResponse:
        return spec_file(self.get_object())

    @extend_schema(
        summary="Download manifests for kubectl apply",
        description="They run without the console. The values of secrets are placeholders.",
        responses={(200, YAML): OpenApiTypes.ANY, 400: ErrorsSerializer},
    )
    @action(["get"], detail=True)
    def manifests(self, request: Request, job_id: str) -> HttpResponse:
        return manifests_file(self.get_object())

    def secrets_source(self) -> Job | None:
        job_id = self.request.query_params.get("secrets_from", "")
        return visible_jobs(self.user).filter(pk=job_id).first() if job_id.isalnum() else None
