"""Jobs side by side, for the API and for the pages that overlay curves."""

from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.web.api.permissions import WithCaller
from core.api.errors import ErrorsSerializer, validated
from jobs.models import Job
from jobs.models.access import visible_sweeps
from jobs.planning import invalid
from jobs.sweeps.scoring import ranked_trials
from jobs.web import comparison
from jobs.web.api.base import AnswersFindings
from jobs.web.api.curves import DetailQuery
from jobs.web.api.serializers import MetricsField

BEST_TRIALS = 20


class ComparisonQuery(DetailQuery):
    job = serializers.ListField(child=serializers.CharField(), default=[], help_text="An ID. Repeat it.")
    sweep = serializers.CharField(
        default="", help_text=f"Instead of `job`: a sweep's {BEST_TRIALS} best trials."
    )


class ComparedJobSerializer(serializers.ModelSerializer):
    metrics = MetricsField()

    class Meta:
        model = Job
        fields = ["id", "name", "state", "metrics"]


class DifferenceSerializer(serializers.Serializer):
    field = serializers.CharField(help_text="A path in the spec, or a task's `commit` or `image_digest`.")
    values = serializers.ListField(
        child=serializers.CharField(allow_null=True), help_text="One for each job. Null where it is not set."
    )


class JobLineSerializer(serializers.Serializer):
    job = serializers.CharField()
    x = serializers.ListField(child=serializers.FloatField())
    y = serializers.ListField(child=serializers.FloatField())
    last = serializers.JSONField(help_text='The latest value: a number, "nan" or "inf".')


class OverlaySerializer(serializers.Serializer):
    name = serializers.CharField()
    axis = serializers.CharField(help_text="Jobs that count in other units get a curve of their own.")
    series = JobLineSerializer(many=True)
    notes = serializers.ListField(child=serializers.CharField())


class ComparisonSerializer(serializers.Serializer):
    jobs = ComparedJobSerializer(many=True)
    differences = DifferenceSerializer(many=True)
    curves = OverlaySerializer(many=True)
    behind = serializers.BooleanField(help_text="Part of a log is still unread: ask again.")


class Comparison(WithCaller, AnswersFindings):
    @extend_schema(
        summary="Compare jobs",
        parameters=[ComparisonQuery],
        responses={200: ComparisonSerializer, 400: ErrorsSerializer},
    )
    def get(self, request: Request) -> Response:
        """Return the jobs' curves overlaid, and the settings in which they differ."""
        given = validated(ComparisonQuery, request.query_params)
        jobs = self._best_trials(given["sweep"]) if given["sweep"] else self._named(given["job"])
        curves, behind = comparison.overlaid_curves(jobs, given["name"], given.get("window"))
        return Response(
            {
                "jobs": ComparedJobSerializer(jobs, many=True).data,
                "differences": DifferenceSerializer(comparison.differences(jobs), many=True).data,
                "curves": curves,
                "behind": behind,
            }
        )

    def _named(self, ids: list[str]) -> list[Job]:
        jobs, missing = comparison.named_jobs(self.user, ids)
        if missing:
            raise invalid("job", _("You have no job “%(id)s”."), id=missing[0])
        if not jobs:
            raise invalid("job", _("Name the jobs to compare."))
        return jobs

    def _best_trials(self, sweep_id: str) -> list[Job]:
        sweep = get_object_or_404(visible_sweeps(self.user), pk=sweep_id.lower())
        started = ranked_trials(sweep).filter(job__started_at__isnull=False, job__delete_requested_at=None)
        best = (
            started.select_related("job").defer("job__secrets").prefetch_related("job__metrics")[:BEST_TRIALS]
        )
        return [trial.job for trial in best if trial.job]
