"""The usage page: the report for some months, with a chart for each pool."""

from datetime import date
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.access import SignedInRequest
from accounts.models import User
from core.database import read_snapshot
from jobs.usage.accounting.levels import Levels
from jobs.usage.accounting.periods import TIME_ZONE, add_months, month_of
from jobs.usage.accounting.report import make_report
from jobs.usage.accounting.tally import GROUPS, Row
from jobs.web.pages.charts import levels_to_charts
from jobs.web.report_query import DEFAULT_GROUPS, ReportQuery, Selection, names_for

MOST_ROWS = 500
LABELS = {
    "since": _("From month"),
    "until": _("To month"),
    "month": _("Month"),
    "workspace": _("Workspace"),
    "member": _("Member"),
    "pool": _("Pool"),
    "group_by": _("Group by"),
}
DELETED = {"workspace": _("Deleted workspaces"), "member": _("Deleted users"), "pool": _("Deleted pools")}


@read_snapshot()
def usage(request: SignedInRequest) -> HttpResponse:
    names = names_for(request.user)
    query = ReportQuery(data=request.GET, context={"user": request.user, "names": names})
    if query.is_valid():
        chosen = query.selection()
        values, context = _parameters(chosen), _report(chosen, request.user)
    else:
        values = request.GET.dict() | {"group_by": request.GET.getlist("group_by") or DEFAULT_GROUPS}
        context = {"errors": [(LABELS[name], str(errors[0])) for name, errors in query.errors.items()]}
    context |= {
        "time_zone": TIME_ZONE,
        "months": [(name, LABELS[name], values.get(name, "")) for name in ("since", "until")],
        "filters": [(name, LABELS[name], values.get(name), choices) for name, choices in names.items()],
        "groups": [(name, LABELS[name], name in values["group_by"]) for name in GROUPS],
    }
    status = HTTPStatus.BAD_REQUEST if query.errors else HTTPStatus.OK
    return render(request, "jobs/reports/page.html", context, status=status)


def _report(chosen: Selection, viewer: User) -> dict[str, Any]:
    levels = Levels(chosen.period)
    report = make_report(chosen.allocations, chosen.period, chosen.group_by, levels)
    this_month, shown = month_of(timezone.now()), (chosen.since, chosen.until)
    shortcuts = {
        _("This month"): (this_month, this_month),
        _("Previous month"): (add_months(this_month, -1),) * 2,
        _("12 months"): (add_months(this_month, -11), this_month),
    }
    return {
        "period": chosen.period,
        "charts": levels_to_charts(levels, viewer),
        "total": report.total,
        "headings": [LABELS[name] for name in report.group_by],
        "rows": [(_names(row), row) for row in report.rows[:MOST_ROWS]],
        "row_count": len(report.rows),
        "csv_query": urlencode(_parameters(chosen) | {"format": "csv"}, doseq=True),
        "shortcuts": [
            (label, urlencode(_parameters(chosen) | _range(*months), doseq=True), months == shown)
            for label, months in shortcuts.items()
        ],
    }


def _parameters(chosen: Selection) -> dict[str, Any]:
    return _range(chosen.since, chosen.until) | chosen.names | {"group_by": chosen.group_by}


def _range(since: date, until: date) -> dict[str, Any]:
    return {"since": f"{since:%Y-%m}", "until": f"{until:%Y-%m}"}


def _names(row: Row) -> list[object]:
    return [name or DELETED[group] for group, name in row.group.items()]
