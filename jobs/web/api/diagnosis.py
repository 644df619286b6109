from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from core.api.errors import ErrorsSerializer, validated
from jobs.logs.diagnosis.causes import BY_CODE
from jobs.logs.diagnosis.report import report_for
from jobs.web.api.logs import JobView


class DiagnosisQuery(serializers.Serializer):
    attempt = serializers.IntegerField(
        required=False, min_value=1, max_value=10**6, help_text="By default, the latest that failed."
    )


class BlamedInstanceSerializer(serializers.Serializer):
    name = serializers.CharField()
    rank = serializers.IntegerField()
    role = serializers.CharField()
    pool = serializers.CharField()
    node = serializers.CharField()
    exit_code = serializers.IntegerField(allow_null=True)


class EvidenceLineSerializer(serializers.Serializer):
    number = serializers.IntegerField()
    text = serializers.CharField()
    key = serializers.BooleanField(help_text="This line shows the cause.")


class FollowOnSerializer(serializers.Serializer):
    ranks = serializers.CharField(help_text="Such as 0-1,3-127.")
    count = serializers.IntegerField()
    example = serializers.CharField()


class DiagnosisSerializer(serializers.Serializer):
    attempt = serializers.IntegerField()
    instance = BlamedInstanceSerializer(allow_null=True)
    cause = serializers.ChoiceField(list(BY_CODE))
    sentence = serializers.CharField()
    advice = serializers.CharField()
    infrastructure = serializers.BooleanField(
        help_text="The machine or the network is blamed, not the program."
    )
    log_rank = serializers.IntegerField(allow_null=True, help_text="The instance whose log has the lines.")
    lines = EvidenceLineSerializer(many=True)
    follow_ons = FollowOnSerializer(many=True)
    follow_on_count = serializers.IntegerField()


class JobDiagnosis(JobView):
    @extend_schema(parameters=[DiagnosisQuery], responses={200: DiagnosisSerializer, 404: ErrorsSerializer})
    def get(self, request: Request, job_id: str) -> Response:
        """Return why an attempt failed."""
        job, query = self.job(), validated(DiagnosisQuery, request.query_params)
        if not (report := report_for(job, query.get("attempt"))):
            raise NotFound(_("There is no such failed attempt."))
        return Response(report)
