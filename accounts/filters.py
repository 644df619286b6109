import django_filters as filters
from django import forms
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from accounts.models import AuditEntry


class AuditFilter(filters.FilterSet):
    """For the audit page and its API."""

    q = filters.CharFilter(method="search", label=_("Search"), widget=forms.SearchInput)
    user = filters.CharFilter("username", "iexact", label=_("User"))
    workspace = filters.CharFilter("workspace_name", "iexact", label=_("Workspace"))
    action = filters.CharFilter("action", "istartswith", label=_("Action"))
    since = filters.IsoDateTimeFilter("created_at", "gte", label=_("Since"))

    def search(self, entries: QuerySet[AuditEntry], _name: str, text: str) -> QuerySet[AuditEntry]:
        return entries.filter(
            Q(target__icontains=text) | Q(action__icontains=text) | Q(detail__icontains=text)
        )
