"""The Python stacks of a job's processes."""

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from core.api.errors import ErrorsSerializer, validated
from jobs.lifecycle.stacks import show_stacks
from jobs.models import Job
from jobs.stacks.report import load_report
from jobs.web.api.base import AnswersFindings
from jobs.web.api.logs import JobView
from jobs.web.api.serializers import AttemptQuerySerializer


class FrameSerializer(serializers.Serializer):
    function = serializers.CharField()
    file = serializers.CharField()
    line = serializers.IntegerField()
    library = serializers.BooleanField(help_text="It is not the program's own code.")


class StackGroupSerializer(serializers.Serializer):
    part = serializers.CharField(
        help_text="program; helper, such as a data loader's worker; thread, for any but the main one; "
        "or service, such as a launcher."
    )
    count = serializers.IntegerField(help_text="Of processes.")
    ranks = serializers.CharField(help_text="Their instances, such as 0-16,18-63.")
    processes = serializers.CharField(help_text="Their numbers in the whole job, where a launcher gave any.")
    where = serializers.CharField()
    frames = FrameSerializer(many=True, help_text="The innermost first.")


class StacksSerializer(serializers.Serializer):
    attempt = serializers.IntegerField()
    taken_at = serializers.DateTimeField()
    trigger = serializers.CharField(help_text="request, hang or failure.")
    summary = serializers.CharField()
    odd_rank = serializers.IntegerField(allow_null=True, help_text="The one that the others wait for.")
    groups = StackGroupSerializer(many=True, help_text="Equal stacks. The odd one comes first.")


class JobStacks(JobView, AnswersFindings):
    @extend_schema(
        parameters=[AttemptQuerySerializer], responses={200: StacksSerializer, 400: ErrorsSerializer}
    )
    def get(self, request: Request, job_id: str) -> Response:
        """Return the stacks that were last taken of an attempt."""
        job, given = self.job(), validated(AttemptQuerySerializer, request.query_params)
        return self._stored(job, given.get("attempt", job.attempt_number))

    @extend_schema(
        request=None, responses={200: StacksSerializer, 400: ErrorsSerializer, 403: ErrorsSerializer}
    )
    def post(self, request: Request, job_id: str) -> Response:
        """Take the Python stacks of every process of a running job. The program is not paused."""
        job = self.job()
        show_stacks(self.user, job)
        return self._stored(job, job.attempt_number)

    def _stored(self, job: Job, attempt: int) -> Response:
        if not (report := load_report(job.id, attempt)):
            raise NotFound(_("No stacks of this attempt are stored."))
        return Response(report)
