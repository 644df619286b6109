"""What a job's instances use, for the API and the job page."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from core.api.errors import ErrorsSerializer, validated
from jobs.usage.report import UsageReport
from jobs.web.api.logs import JobView
from jobs.web.api.serializers import AttemptQuerySerializer


def amount(help_text: str = "") -> serializers.FloatField:
    return serializers.FloatField(allow_null=True, help_text=help_text)


class UsageQuery(AttemptQuerySerializer):
    rank = serializers.IntegerField(required=False, min_value=0, help_text="Only this instance.")
    last = serializers.IntegerField(required=False, min_value=1, help_text="Only so many samples of each.")


class AcceleratorSerializer(serializers.Serializer):
    index = serializers.IntegerField(help_text="Within the instance.")
    utilization = amount("In percent.")
    memory_bytes = amount()
    memory_total_bytes = amount()
    power_watts = amount()
    power_limit_watts = amount()


class SampleSerializer(serializers.Serializer):
    time = serializers.DateTimeField()
    seconds = serializers.FloatField(help_text="How long a time it covers.")
    cpu_cores = amount()
    cpu_throttled = amount("The share of the time in which the limit held it back, from 0 to 1.")
    cpu_limit = amount()
    memory_bytes = amount("The working set.")
    memory_limit_bytes = amount()
    accelerators = AcceleratorSerializer(many=True)


class RequestedSerializer(serializers.Serializer):
    cpu_cores = amount()
    memory_bytes = amount()
    accelerators = serializers.IntegerField()


class InstanceUsageSerializer(serializers.Serializer):
    rank = serializers.IntegerField()
    role = serializers.CharField()
    pool = serializers.CharField()
    requested = RequestedSerializer()
    samples = SampleSerializer(many=True, help_text="Oldest first. What is unknown is null.")


class UsageFindingSerializer(serializers.Serializer):
    kind = serializers.CharField()
    sentence = serializers.CharField()


class SuggestedSizeSerializer(serializers.Serializer):
    pool = serializers.CharField()
    role = serializers.CharField()
    cpu = serializers.CharField()
    memory = serializers.CharField()
    sentence = serializers.CharField()


class RemarksSerializer(serializers.Serializer):
    attempt = serializers.IntegerField()
    ended = serializers.BooleanField()
    unit = serializers.CharField(help_text="What the job's accelerators are called, such as GPU.")
    findings = UsageFindingSerializer(many=True, help_text="While it runs.")
    suggested_sizes = SuggestedSizeSerializer(many=True, help_text="Once it has ended.")


class UsageSerializer(RemarksSerializer):
    instances = InstanceUsageSerializer(many=True)


class UsageLineSerializer(serializers.Serializer):
    label = serializers.CharField()  # type: ignore[assignment]
    x = serializers.ListField(child=serializers.FloatField(), help_text="Seconds since 1970.")
    y = serializers.ListField(child=amount())


class UsageChartSerializer(serializers.Serializer):
    name = serializers.CharField()
    spread = serializers.BooleanField(help_text="Its lines are the highest, median and lowest, and outliers.")
    lines = UsageLineSerializer(many=True)
    limit = amount()
    requested = amount()


class UsageChartsSerializer(RemarksSerializer):
    charts = UsageChartSerializer(many=True)


class UsageView(JobView):
    def report(self, attempt: int | None) -> UsageReport:
        job = self.job()
        return UsageReport(get_object_or_404(job.attempts, number=attempt or job.attempt_number))


class JobUsage(UsageView):
    @extend_schema(parameters=[UsageQuery], responses={200: UsageSerializer, 400: ErrorsSerializer})
    def get(self, request: Request, job_id: str) -> Response:
        """Return each instance's CPU, memory and accelerator use: the last 20,000 samples at most."""
        given = validated(UsageQuery, request.query_params)
        report = self.report(given.get("attempt"))
        return Response(
            report.remarks | {"instances": report.instances(given.get("rank"), given.get("last"))}
        )


class JobUsageCharts(UsageView):
    @extend_schema(
        parameters=[AttemptQuerySerializer], responses={200: UsageChartsSerializer, 400: ErrorsSerializer}
    )
    def get(self, request: Request, job_id: str) -> Response:
        """Return the lines that the job's page draws."""
        report = self.report(validated(AttemptQuerySerializer, request.query_params).get("attempt"))
        return Response(report.remarks | {"charts": report.charts()})
