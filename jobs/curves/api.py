"""A job's curves for the API and the job page."""

import re
import threading
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.errors import ErrorsSerializer
from jobs.curves.figures import family_of, normal_key
from jobs.curves.series import Series
from jobs.curves.tracker import Tracker
from jobs.logs.api import JobView
from jobs.logs.store import attempt_dir

MAX_ATTEMPTS = 6
MAX_EXTRA_KEYS = 8
# New keys need the whole log read again, which may take many requests.
SECONDS_PER_ATTEMPT = 0.3


class CurvesQuery(serializers.Serializer):
    keys = serializers.CharField(
        default="", allow_blank=True, max_length=500, help_text="Further keys to plot, with commas."
    )

    def validate_keys(self, text: str) -> set[str]:
        keys = {normal_key(key) for key in re.split("[,;，、]", text)} - {""}
        if len(keys) > MAX_EXTRA_KEYS:
            raise serializers.ValidationError(_("Give at most %(limit)d keys.") % {"limit": MAX_EXTRA_KEYS})
        return keys


class SeriesSerializer(serializers.Serializer):
    attempt = serializers.IntegerField()
    rank = serializers.IntegerField()
    x = serializers.ListField(child=serializers.FloatField())
    y = serializers.ListField(child=serializers.FloatField())


class CurveSerializer(serializers.Serializer):
    name = serializers.CharField()
    axis = serializers.CharField(help_text="step, epoch, or empty where x counts the reports.")
    last = serializers.JSONField(help_text='The latest value: a number, "nan" or "inf".')
    series = SeriesSerializer(many=True)


class CurvesSerializer(serializers.Serializer):
    curves = CurveSerializer(many=True)
    behind = serializers.BooleanField(help_text="Part of the log is still unread: ask again.")


@lru_cache(maxsize=64)
def _tracker(directory: Path, keys: frozenset[str]) -> tuple[Tracker, threading.Lock]:
    """Kept between requests, so that each reads only the new lines."""
    return Tracker(directory, keys), threading.Lock()


class JobCurves(JobView):
    @extend_schema(parameters=[CurvesQuery], responses={200: CurvesSerializer, 400: ErrorsSerializer})
    def get(self, request: Request, job_id: str) -> Response:
        """Loss, accuracy, learning rate, throughput and the job's own keys, from the latest attempts."""
        job, query = self.job(), CurvesQuery(data=request.query_params)
        query.is_valid(raise_exception=True)
        keys = frozenset([*job.spec.get("curves", ()), *query.validated_data["keys"]])
        found: dict[str, dict[tuple[int, int], Series]] = defaultdict(dict)
        behind = False
        for attempt in range(1, job.attempt_number + 1)[-MAX_ATTEMPTS:]:
            tracker, lock = _tracker(attempt_dir(job.id, attempt), keys)
            with lock:
                behind |= not tracker.catch_up(SECONDS_PER_ATTEMPT)
                for rank, each in sorted(tracker.ranks.items()):
                    for key, series in each.items():
                        found[key][attempt, rank] = series.copy()
        names = sorted(found, key=lambda key: (family_of(key) is None, family_of(key), len(key), key))
        return Response({"curves": [_curve(name, found[name]) for name in names], "behind": behind})


def _curve(name: str, found: dict[tuple[int, int], Series]) -> dict[str, Any]:
    axes = {series.usable_axis for series in found.values()}
    axis = axes.pop() if len(axes) == 1 else ""
    lowest_of_latest = min(found, key=lambda place: (-place[0], place[1]))
    series = [
        {"attempt": attempt, "rank": rank, "x": each.positions if axis else each.counts, "y": each.values}
        for (attempt, rank), each in found.items()
    ]
    return {"name": name, "axis": axis, "last": found[lowest_of_latest].last, "series": series}
