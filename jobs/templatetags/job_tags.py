from datetime import datetime, timedelta

from django import template
from django.forms import BoundField
from django.utils import timezone
from django.utils.html import format_html

from accounts.templatetags.ui import duration
from accounts.variables import format_lines
from jobs.kinds import KINDS
from jobs.models import Attempt, Instance, Job
from jobs.pages import wording

register = template.Library()
register.filter("size", wording.describe_size)
register.filter("code_origin", wording.describe_code)
register.filter("policies", wording.describe_policies)
register.filter("variable_lines", format_lines)


@register.inclusion_tag("jobs/wizard/field.html", name="input")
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
def countdown(end: datetime) -> str:
    return clock(end - timezone.now(), step=-1)


def clock(length: timedelta, step: int) -> str:
    """The browser counts on from these seconds, so a wrong clock there does no harm."""
    markup = '<span class="number" data-seconds="{}" data-step="{}">{}</span>'
    return format_html(markup, int(length.total_seconds()), step, duration(length))
