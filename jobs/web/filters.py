"""The filters that the job list and `GET jobs/` share."""

import django_filters
from django import forms
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from accounts.models import User, Workspace
from jobs.models import ACTIVE_STATES, Job, State
from pools.models import Pool

ACTIVE = "active"
STATE_CHOICES = [(ACTIVE, _("Not finished")), *State.choices]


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


class JobFilter(django_filters.FilterSet):
    name = django_filters.CharFilter(method="by_name", help_text="Part of the name, or the whole ID.")
    state = StateFilter(choices=STATE_CHOICES, help_text="A state, or `active` for every unfinished one.")
    kind = django_filters.CharFilter(method="by_kind")
    pool = NameFilter("pools", Pool.objects.all())
    owner = NameFilter("owner", User.objects.all(), "username")
    workspace = NameFilter("workspace", Workspace.objects.all())

    def by_kind(self, jobs: QuerySet[Job], _field: str, kind: str) -> QuerySet[Job]:
        return jobs.filter(kind=kind.lower())

    def by_name(self, jobs: QuerySet[Job], _field: str, text: str) -> QuerySet[Job]:
        return jobs.filter(Q(name__icontains=text) | Q(id=text.lower()))
