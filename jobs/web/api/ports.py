"""A job's named ports, and the apps that start from jobs."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import Role, has_role
from accounts.web.api.permissions import WithCaller
from core.api.errors import ErrorsSerializer, validated
from jobs.lifecycle.ports.endpoints import port_numbers
from jobs.lifecycle.ports.readiness import readiness
from jobs.models import Job
from jobs.models.access import visible_jobs
from jobs.planning import Invalid, error
from jobs.planning.plan import JOB_ID_PATTERN
from jobs.planning.spec.values import MAX_INSTANCES
from jobs.submission import actions
from jobs.submission.apps import tensorboards
from jobs.submission.apps.notebooks import EDITORS, notebook_spec
from jobs.web.api.base import AnswersFindings
from jobs.web.api.logs import JobView
from jobs.web.api.serializers import JobDetailSerializer
from jobs.web.pages.ports import require_entry

URL_HELP = "The console's page that opens the port in a browser. It asks for a sign-in if need be."
REFUSALS = {400: ErrorsSerializer, 403: ErrorsSerializer, 404: ErrorsSerializer}


class PortSerializer(serializers.Serializer):
    name = serializers.CharField()
    port = serializers.IntegerField(allow_null=True, help_text="That of an app is null until it is admitted.")
    url = serializers.CharField(help_text=URL_HELP)


class PortListSerializer(serializers.Serializer):
    ports = PortSerializer(many=True)


class PortStateSerializer(PortSerializer):
    ready = serializers.BooleanField(help_text="A program answers there.")
    pending = serializers.BooleanField(help_text="It is not ready, and waiting may be all that it takes.")
    problem = serializers.CharField(allow_blank=True, help_text="Why it is not ready.")


class RankQuerySerializer(serializers.Serializer):
    rank = serializers.IntegerField(min_value=0, max_value=MAX_INSTANCES - 1, default=0)


class AppRequestSerializer(serializers.Serializer):
    image = serializers.CharField(required=False, allow_blank=True, help_text="In place of the job's.")
    idle_seconds = serializers.IntegerField(required=False)


class TensorBoardRequestSerializer(AppRequestSerializer):
    jobs = serializers.ListField(child=serializers.CharField(), max_length=tensorboards.MAX_JOBS)


class NotebookRequestSerializer(AppRequestSerializer):
    job = serializers.RegexField(f"^{JOB_ID_PATTERN}$")
    kind = serializers.ChoiceField(EDITORS, default=EDITORS[0])


class AppSerializer(JobDetailSerializer):
    open_url = serializers.SerializerMethodField(help_text=URL_HELP)

    class Meta(JobDetailSerializer.Meta):
        fields = [*JobDetailSerializer.Meta.fields, "open_url"]

    def get_open_url(self, job: Job) -> str:
        return _url(self.context["request"], job, job.kind)


class JobPorts(JobView):
    @extend_schema(operation_id="jobs_ports_list", responses=PortListSerializer)
    def get(self, request: Request, job_id: str) -> Response:
        """List the job's named ports."""
        job = self.job()
        numbers = port_numbers(job).items()
        ports = [{"name": name, "port": port, "url": _url(request, job, name)} for name, port in numbers]
        return Response({"ports": ports})


class JobPort(JobView):
    @extend_schema(parameters=[RankQuerySerializer], responses={200: PortStateSerializer} | REFUSALS)
    def get(self, request: Request, job_id: str, port_name: str) -> Response:
        """Try a named port of one instance."""
        job = self.job()
        require_entry(self.user, job)
        rank, numbers = validated(RankQuerySerializer, request.query_params)["rank"], port_numbers(job)
        if port_name not in numbers or rank >= job.instance_count:
            raise Http404
        state = readiness(job, rank, port_name)
        port = {"name": port_name, "port": numbers[port_name], "url": _url(request, job, port_name, rank)}
        return Response(
            port | {"ready": not state.problem, "pending": state.pending, "problem": state.problem}
        )


class TensorBoards(WithCaller, AnswersFindings):
    @extend_schema(
        request=TensorBoardRequestSerializer, responses={200: AppSerializer, 201: AppSerializer} | REFUSALS
    )
    def post(self, request: Request) -> Response:
        """Start a TensorBoard on the output of jobs. If you have one on these already, 200 returns that."""
        given = validated(TensorBoardRequestSerializer, request.data)
        jobs = tensorboards.find_jobs(self.user, given["jobs"])
        proposal = tensorboards.propose(self.user, jobs, given.get("image", ""))
        if proposal.left_out or proposal.spec is None:
            raise Invalid(error("jobs", f"{job}: {why}") for job, why in proposal.left_out.items())
        if running := tensorboards.already_running(self.user, proposal):
            return _app(request, running, status.HTTP_200_OK)
        return _app(request, actions.submit(self.user, _with_choices(proposal.spec, given)))


class Notebooks(WithCaller, AnswersFindings):
    @extend_schema(request=NotebookRequestSerializer, responses={201: AppSerializer} | REFUSALS)
    def post(self, request: Request) -> Response:
        """Start a notebook or a code-server with a job's image, code, mounts and variables."""
        given = validated(NotebookRequestSerializer, request.data)
        job = get_object_or_404(visible_jobs(self.user), pk=given["job"])
        if not has_role(self.user, job.workspace, Role.MEMBER):
            raise PermissionDenied(_("A notebook runs as a job, which a viewer cannot start."))
        spec = _with_choices(notebook_spec(self.user, job, given["kind"]), given)
        return _app(request, actions.submit(self.user, spec, secrets_from=job))


def _with_choices(spec: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    image = {"image": given["image"]} if given.get("image") else {}
    return spec | {"idle_seconds": given.get("idle_seconds"), "tasks": [spec["tasks"][0] | image]}


def _app(request: Request, job: Job, code: int = status.HTTP_201_CREATED) -> Response:
    return Response(AppSerializer(job, context={"request": request}).data, code)


def _url(request: Request, job: Job, name: str, rank: int = 0) -> str:
    return request.build_absolute_uri(
        reverse("jobs:port", args=[job.pk, name], query={"rank": rank} if rank else None)
    )
