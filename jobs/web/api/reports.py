"""The usage report, as JSON or CSV."""

from dataclasses import asdict
from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.web.api.permissions import WithCaller
from core.api.errors import ErrorsSerializer
from core.database import read_snapshot
from jobs.usage.accounting.periods import TIME_ZONE
from jobs.usage.accounting.report import make_report
from jobs.usage.accounting.spreadsheet import report_to_csv
from jobs.usage.accounting.tally import Row
from jobs.web.api.usage import amount
from jobs.web.report_query import ReportQuery, names_for

FORMATS = ("json", "csv")


class ReportApiQuery(ReportQuery):
    format = serializers.CharField(required=False, help_text="json or csv. Default: json.")

    def to_internal_value(self, data: Any) -> Any:
        # A misspelt filter would otherwise report everyone's use as one team's.
        if unknown := [name for name in data if name not in self.fields]:
            raise serializers.ValidationError({unknown[0]: [_("There is no such field.")]})
        return super().to_internal_value(data)

    def validate_format(self, name: str) -> str:
        if name.lower() not in FORMATS:
            raise serializers.ValidationError(
                _("Choose from: %(choices)s.") % {"choices": ", ".join(FORMATS)}
            )
        return name.lower()


class ReportFiguresSerializer(serializers.Serializer):
    jobs = serializers.IntegerField(help_text="Each counts once, whatever its attempts and pools.")
    job_hours = serializers.FloatField()
    card_hours = serializers.FloatField()
    waits = serializers.IntegerField(help_text="One for each attempt that began to use its pools.")
    mean_wait_seconds = amount()
    median_wait_seconds = amount()
    longest_wait_seconds = amount()
    idle_share = amount("Of the measured card-hours, from 0 to 1. Null if none was measured.")
    measured_share = amount("Of the card-hours, from 0 to 1. Null if there are none.")
    cost = serializers.DecimalField(
        None, 4, allow_null=True, help_text="Of the instances that had a price. Null if none had."
    )
    unpriced_instance_hours = serializers.FloatField(help_text="Their cost is unknown, and not in `cost`.")


class ReportRowSerializer(ReportFiguresSerializer):
    month = serializers.CharField(required=False)
    workspace = serializers.CharField(required=False, allow_null=True, help_text="Null if it was deleted.")
    member = serializers.CharField(required=False, allow_null=True, help_text="Null if they were deleted.")
    pool = serializers.CharField(required=False, allow_null=True, help_text="Null if it was deleted.")


class UsageReportSerializer(serializers.Serializer):
    since = serializers.CharField()
    until = serializers.CharField()
    time_zone = serializers.CharField(help_text="In which a month begins and ends.")
    group_by = serializers.ListField(child=serializers.CharField())
    rows = ReportRowSerializer(many=True)
    total = ReportFiguresSerializer()


class UsageReportView(WithCaller, APIView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Leave `format` to `get`, so that a refusal is always JSON."""
        return JSONRenderer(), JSONRenderer.media_type

    @extend_schema(
        operation_id="usage_report",
        parameters=[ReportApiQuery],
        responses={
            (200, "application/json"): UsageReportSerializer,
            (200, "text/csv"): OpenApiTypes.STR,
            400: ErrorsSerializer,
        },
    )
    def get(self, request: Request) -> HttpResponse:
        """Return the use, waits, idle share and cost of your workspaces' jobs, by calendar month."""
        with read_snapshot():
            context = {"user": self.user, "names": names_for(self.user)}
            query = ReportApiQuery(data=request.query_params, context=context)
            query.is_valid(raise_exception=True)
            chosen = query.selection()
            report = make_report(chosen.allocations, chosen.period, chosen.group_by)
        since, until = f"{chosen.since:%Y-%m}", f"{chosen.until:%Y-%m}"
        accepted = "csv" if request.headers.get("Accept") == "text/csv" else "json"
        if query.validated_data.get("format", accepted) == "csv":
            name = f"usage-{since}.csv" if since == until else f"usage-{since}-to-{until}.csv"
            headers = {"Content-Disposition": content_disposition_header(True, name)}
            return HttpResponse(report_to_csv(report), "text/csv; charset=utf-8", headers=headers)
        return Response(
            {
                "since": since,
                "until": until,
                "time_zone": TIME_ZONE,
                "group_by": report.group_by,
                "rows": [_row_to_json(row) for row in report.rows],
                "total": _row_to_json(report.total),
            }
        )


def _row_to_json(row: Row) -> dict[str, Any]:
    figures = asdict(row)
    return figures.pop("group") | figures | {"cost": None if row.cost is None else str(row.cost)}
