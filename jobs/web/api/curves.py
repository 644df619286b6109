"""A job's curves for the API and the job page."""

import math
import re
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from core.api.errors import ErrorsSerializer, validated
from jobs.logs.curves.charts import Charts, Run
from jobs.logs.curves.figures import normal_key
from jobs.models import Job
from jobs.models.access import visible_jobs
from jobs.web.api.logs import JobView

MAX_ATTEMPTS = 32  # In one reply.
MAX_EXTRA_KEYS = 8


class DetailQuery(serializers.Serializer):
    name = serializers.CharField(
        default="", max_length=200, help_text="Only the curve with this name or tag."
    )
    start = serializers.FloatField(required=False, help_text="With `name`: full detail from this x on.")
    stop = serializers.FloatField(required=False, help_text="With `name`: full detail up to this x.")

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if not given.keys() & {"start", "stop"}:
            return given
        start, stop = given.get("start", -math.inf), given.get("stop", math.inf)
        if not given["name"]:
            raise serializers.ValidationError({"name": _("Name the curve to show in detail.")})
        if not start <= stop:
            raise serializers.ValidationError({"stop": _("The range must not end before it starts.")})
        return given | {"window": (start, stop)}


class CurvesQuery(DetailQuery):
    keys = serializers.CharField(
        default="", allow_blank=True, max_length=500, help_text="Further keys to plot, with commas."
    )
    attempt = serializers.IntegerField(required=False, min_value=1, help_text="Only this attempt.")
    job = serializers.CharField(
        required=False,
        max_length=100,
        help_text="Only this job: the one asked for, or one that it continues.",
    )

    def validate_keys(self, text: str) -> frozenset[str]:
        keys = frozenset(normal_key(key) for key in re.split("[,;，、]", text)) - {""}
        if len(keys) > MAX_EXTRA_KEYS:
            raise serializers.ValidationError(_("Give at most %(limit)d keys.") % {"limit": MAX_EXTRA_KEYS})
        return keys


class RunSerializer(serializers.Serializer):
    job = serializers.CharField(help_text="The job's ID, or that of a job which it continues.")
    attempt = serializers.IntegerField()


class SeriesSerializer(RunSerializer):
    rank = serializers.IntegerField()
    x = serializers.ListField(child=serializers.FloatField())
    y = serializers.ListField(child=serializers.FloatField())


class CurveSerializer(serializers.Serializer):
    name = serializers.CharField()
    axis = serializers.CharField(help_text="step, epoch, or empty where x counts the reports.")
    last = serializers.JSONField(help_text='The latest value: a number, "nan" or "inf".')
    series = SeriesSerializer(many=True)
    notes = serializers.ListField(
        child=serializers.CharField(),
        help_text="thinned: only the lowest and highest point of each stretch. estimated: steps start again "
        "in each epoch, whose length the log does not give. averaged: the first release stored means. "
        "incomplete: the event files could not be read to their end.",
    )
    source = serializers.CharField(help_text="events, for TensorBoard's event files, or log.")  # type: ignore[assignment]
    tag = serializers.CharField(help_text="Its name in the event files. Empty for a curve from the log.")


class CurvesSerializer(serializers.Serializer):
    curves = CurveSerializer(many=True)
    attempts = RunSerializer(many=True, help_text="All that can be asked for, oldest first.")
    behind = serializers.BooleanField(help_text="Part of the log is still unread: ask again.")


class JobCurves(JobView):
    @extend_schema(parameters=[CurvesQuery], responses={200: CurvesSerializer, 400: ErrorsSerializer})
    def get(self, request: Request, job_id: str) -> Response:
        """Return the loss, accuracy, learning rate, throughput and the job's own keys, over its attempts."""
        job, given = self.job(), validated(CurvesQuery, request.query_params)
        jobs = [*self._predecessors(job), job]
        runs = chosen = [Run(each, number + 1) for each in jobs for number in range(each.attempt_number)]
        if given.keys() & {"job", "attempt"}:
            chosen = [run for run in runs if run.job.id == given.get("job", job.id)]
            chosen = [run for run in chosen if given.get("attempt") in (None, run.attempt)]
            if not chosen:
                raise serializers.ValidationError({"attempt": _("This job has no such attempt.")})
        charts = Charts(chosen[-MAX_ATTEMPTS:], given["keys"])
        curves = charts.curves(given["name"], given.get("window"))
        attempts = [{"job": run.job.id, "attempt": run.attempt} for run in runs]
        return Response({"curves": curves, "attempts": attempts, "behind": charts.behind})

    def _predecessors(self, job: Job) -> list[Job]:
        """Return the jobs that used its output folder before it."""
        if not (folder := job.spec.get("continues")):
            return []
        sharing = visible_jobs(self.user).filter(Q(pk=folder) | Q(spec__continues=folder))
        return list(
            sharing.filter(workspace=job.workspace, created_at__lt=job.created_at).order_by("created_at")
        )
