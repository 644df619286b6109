"""The filters that the job list and `GET jobs/` share."""

import re
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import django_filters
from django import forms
from django.db.models import Q, QuerySet
from django.utils.dateparse import parse_date
from django.utils.translation import gettext_lazy as _

from accounts.models import User, Workspace
from jobs.models import ACTIVE_STATES, Job, Label, State
from jobs.planning.spec.values import MAX_LABELS
from jobs.web.columns import Column, in_order
from pools.models import Pool

ACTIVE = "active"
STATE_CHOICES = [(ACTIVE, _("Not finished")), *State.choices]
SHORTEST_ID = 3


class StateField(forms.ChoiceField):
    def to_python(self, value: str | None) -> str:
        return (value or "").strip().lower()


class StateFilter(django_filters.Filter):
    field_class = StateField

    def filter(self, jobs: QuerySet[Job], state: str) -> QuerySet[Job]:
        return jobs.filter(state__in=ACTIVE_STATES if state == ACTIVE else [state]) if state else jobs


class NameFilter(django_filters.CharFilter):
    """Looks the name up first: only with an ID can the database tell a busy pool from an unused one."""

    def __init__(self, relation: str, names: QuerySet, name_field: str = "name") -> None:
        super().__init__(relation)
        self.names, self.name_field = names, name_field

    def filter(self, jobs: QuerySet[Job], name: str) -> QuerySet[Job]:
        if not name:
            return jobs
        named = self.names.filter(**{f"{self.name_field}__iexact": name}).values_list("pk", flat=True)
        return jobs.filter(**{f"{self.field_name}__in": list(named)})


class MomentField(forms.CharField):
    """A day, or a time as ISO 8601 writes it."""

    def clean(self, value: str | None) -> date | None:
        if not (text := super().clean(value).upper()):
            return None
        try:
            # In a query, the + of an offset arrives as a space.
            moment = parse_date(text) or datetime.fromisoformat(
                re.sub(r"(:[\d.]+) (\d\d:?\d\d)$", r"\1+\2", text)
            )
        except ValueError:
            moment = None
        if not moment or not 1 < moment.year < 9999:
            raise forms.ValidationError(_("Write a day as 2026-12-31, or a time as 2026-12-31T08:00+08:00."))
        return moment


class MomentFilter(django_filters.Filter):
    field_class = MomentField

    def filter(self, jobs: QuerySet[Job], moment: date | None) -> QuerySet[Job]:
        if moment is None:
            return jobs
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time.min if self.lookup_expr == "gte" else time.max)
        zone = self.parent.form.cleaned_data.get("time_zone") or UTC
        return super().filter(jobs, moment.replace(tzinfo=moment.tzinfo or zone))


class ZoneField(forms.CharField):
    def clean(self, value: str | None) -> ZoneInfo | None:
        name = super().clean(value)
        try:
            return ZoneInfo(name) if name else None
        except (KeyError, ValueError, OSError):
            raise forms.ValidationError(_("Name a time zone, such as Asia/Shanghai.")) from None


class ZoneFilter(django_filters.CharFilter):
    field_class = ZoneField

    def filter(self, jobs: QuerySet[Job], _zone: ZoneInfo | None) -> QuerySet[Job]:
        return jobs


class OrderField(forms.CharField):
    def clean(self, value: str | None) -> tuple[Column, bool] | None:
        if not (text := super().clean(value)):
            return None
        if not (column := Column.named(text.removeprefix("-"))):
            raise forms.ValidationError(_("Sort by parameters.NAME or metrics.NAME. A - before it reverses."))
        return column, text.startswith("-")


class OrderFilter(django_filters.CharFilter):
    field_class = OrderField

    def filter(self, jobs: QuerySet[Job], order: tuple[Column, bool] | None) -> QuerySet[Job]:
        return in_order(jobs, *order) if order else jobs


class JobFilter(django_filters.FilterSet):
    name = django_filters.CharFilter(method="by_name", help_text="Part of the name, or the whole ID.")
    state = StateFilter(choices=STATE_CHOICES, help_text="A state, or `active` for every unfinished one.")
    kind = django_filters.CharFilter(method="by_kind")
    pool = NameFilter("pools", Pool.objects.all())
    owner = NameFilter("owner", User.objects.all(), "username")
    workspace = NameFilter("workspace", Workspace.objects.all())
    label = django_filters.CharFilter(
        method="by_labels",
        max_length=2000,
        help_text="NAME or NAME=VALUE. With commas, a job needs them all.",
    )
    sweep = django_filters.CharFilter(
        method="by_sweep", help_text="The ID of the sweep whose trials to list."
    )
    since = MomentFilter("created_at", "gte", help_text="Submitted on this day or later. It may be a time.")
    until = MomentFilter("created_at", "lte", help_text="Submitted on this day or earlier. It may be a time.")
    time_zone = ZoneFilter(help_text="Of `since` and `until`, such as Asia/Shanghai. UTC by default.")
    called = django_filters.CharFilter(
        method="by_what_it_is_called", help_text="A whole name, or the start of an ID. A whole ID wins."
    )
    order = OrderFilter(
        help_text="`parameters.NAME` or `metrics.NAME`, lowest first. A `-` before it reverses."
    )

    def by_kind(self, jobs: QuerySet[Job], _field: str, kind: str) -> QuerySet[Job]:
        return jobs.filter(kind=kind.lower())

    def by_name(self, jobs: QuerySet[Job], _field: str, text: str) -> QuerySet[Job]:
        return jobs.filter(Q(name__icontains=text) | Q(id=text.lower()))

    def by_labels(self, jobs: QuerySet[Job], _field: str, text: str) -> QuerySet[Job]:
        wanted = {each.strip() for each in re.split("[,，]", text)} - {""}
        if len(wanted) > MAX_LABELS:
            return jobs.none()
        for name, equals, value in (each.partition("=") for each in wanted):
            labels = Label.objects.filter(name=name.strip().lower())
            jobs = jobs.filter(
                pk__in=(labels.filter(text__iexact=value.strip()) if equals else labels).values("job")
            )
        return jobs

    def by_sweep(self, jobs: QuerySet[Job], _field: str, sweep_id: str) -> QuerySet[Job]:
        return jobs.filter(trial__sweep=sweep_id.lower())

    def by_what_it_is_called(self, jobs: QuerySet[Job], _field: str, text: str) -> QuerySet[Job]:
        return jobs.filter(is_called(text, jobs))


def is_called(text: str, among: QuerySet) -> Q:
    """Match the jobs or sweeps that someone may mean by this text."""
    if among.filter(pk=text.lower()).exists():
        return Q(pk=text.lower())
    return Q(name__iexact=text) | (Q(id__startswith=text.lower()) if len(text) >= SHORTEST_ID else Q())
