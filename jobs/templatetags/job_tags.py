from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from django import template
from django.forms import BoundField
from django.utils import timezone
from django.utils.html import format_html

from core.resilience import Unavailable
from core.templatetags.ui import duration
from core.variables import format_lines
from jobs.logs.diagnosis.causes import BY_CODE
from jobs.logs.diagnosis.report import report_for
from jobs.logs.retention import has_expired
from jobs.models import Attempt, Instance, Job, Reason, State, Why
from jobs.planning import KINDS
from jobs.planning.spec.values import as_text, label_texts
from jobs.stacks.processes import Part
from jobs.stacks.report import load_report
from jobs.web.pages import wording

register = template.Library()
register.filter("size", wording.describe_size)
register.filter("usage", wording.describe_usage)
register.filter("quota", wording.describe_quota)
register.filter("charge", wording.describe_charge)
register.filter("basis_label", wording.describe_basis)
register.filter("code_origin", wording.describe_code)
register.filter("policies", wording.describe_policies)
register.filter("variable_lines", format_lines)
register.filter("label_texts", label_texts)
register.filter("figure", wording.describe_figure)
register.filter("search", wording.describe_search)
register.filter("early_stopping", wording.describe_early_stopping)
register.filter("as_text", as_text)


@register.inclusion_tag("parts/field.html", name="input")
def wizard_input(field: BoundField, classes: str = "") -> dict[str, object]:
    return {"field": field, "classes": classes}


@register.filter
def kind_label(name: str) -> str:
    return str(KINDS[name].label) if name in KINDS else name


@register.simple_tag
def run_time(run: Job | Attempt | Instance) -> str:
    if run.started_at is None:
        return duration(None)
    return clock((run.finished_at or timezone.now()) - run.started_at, step=0 if run.finished_at else 1)


@register.simple_tag
def time_since(start: datetime) -> str:
    return clock(timezone.now() - start, step=1)


@register.simple_tag
def countdown(end: datetime) -> str:
    return clock(end - timezone.now(), step=-1)


def clock(length: timedelta, step: int) -> str:
    """Render a running time.

    The browser counts on from these seconds, so a wrong clock there does no harm.
    """
    markup = '<span class="number" data-seconds="{}" data-step="{}">{}</span>'
    return format_html(markup, int(length.total_seconds()), step, duration(length))


@register.simple_tag
def diagnosis_of(job: Job, chosen_attempt: int | None) -> dict[str, Any] | None:
    """Return the chosen attempt's diagnosis, or else the latest one unless the job has succeeded."""
    may_have_failed = job.state == State.FAILED or job.attempt_number > 1
    worth_showing = chosen_attempt or (may_have_failed and job.state != State.SUCCEEDED)
    with suppress(Unavailable):  # The log's viewer says why.
        return report_for(job, chosen_attempt or None) if worth_showing and not has_expired(job) else None
    return None


@register.simple_tag
def stacks_of(job: Job, chosen_attempt: int | None) -> dict[str, Any] | None:
    """Return the attempt's last stacks, or else those that explain why the one before it failed."""
    report = load_report(job.id, chosen_attempt or job.attempt_number)
    if not (report or chosen_attempt or job.state == State.SUCCEEDED) and job.attempt_number > 1:
        earlier = load_report(job.id, job.attempt_number - 1)
        report = earlier if earlier and earlier["trigger"] != "request" else None
    if not report:
        return None
    taken_at = datetime.fromisoformat(report["taken_at"])
    programs = sum(each["part"] == Part.PROGRAM for each in report["groups"])
    return report | {"taken_at": taken_at, "programs": programs, "key": f"{taken_at:%H%M%S%f}"}


@register.filter
def remark(job: Job) -> str:
    """Return what the log of a job that succeeded gave reason to say, and what to do about it."""
    cause = BY_CODE[job.reason_args["code"]]
    return f"{Reason(cause.why, job.reason_args).sentence} {cause.advice}"


@register.filter
def without_diagnosis(job: Job) -> str:
    """Return the job's reason, for a page that shows the diagnosis beside it."""
    if job.reason_code == Why.DIAGNOSED and (job.state == State.SUCCEEDED or not has_expired(job)):
        return job.why.cause.sentence or job.get_state_display()
    return job.reason
