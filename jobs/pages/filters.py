"""The filters that the job list and `GET jobs/` share."""

import django_filters
from django import forms
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from jobs.models import ACTIVE_STATES, Job, State

ACTIVE = "active"
STATE_CHOICES = [(ACTIVE, _("Not finished")), *State.choices]


class StateField(forms.ChoiceField):
    def to_python(self, value: str | None) -> str:
        return (value or "").strip().lower()


class StateFilter(django_filters.Filter):
    field_class = StateField

    def filter(self, jobs: QuerySet[Job], state: str) -> QuerySet[Job]:
        return jobs.filter(state__in=ACTIVE_STATES if state == ACTIVE else [state]) if state else jobs


class JobFilter(django_filters.FilterSet):
    name = django_filters.CharFilter(method="by_name", help_text="Part of the name, or the whole ID.")
    state = StateFilter(choices=STATE_CHOICES, help_text="A state, or `active` for every unfinished one.")
    kind = django_filters.CharFilter(lookup_expr="iexact")
    pool = django_filters.CharFilter("pools__name", "iexact")
    owner = django_filters.CharFilter("owner__username", "iexact")
    workspace = django_filters.CharFilter("workspace__name", "iexact")

    def by_name(self, jobs: QuerySet[Job], _field: str, text: str) -> QuerySet[Job]:
        return jobs.filter(Q(name__icontains=text) | Q(id=text.lower()))
