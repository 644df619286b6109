import json
from collections.abc import Iterator

import django_filters as filters
from django import forms
from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from accounts import audit_words
from accounts.models import AuditEntry, User

MAX_SEARCH_WORDS = 8
TEXT_COLUMNS = ("username", "action", "target", "workspace_name", "detail")


class AuditFilter(filters.FilterSet):
    """For the audit page and its API."""

    q = filters.CharFilter(method="search", label=_("Search"), widget=forms.SearchInput)
    user = filters.CharFilter("username", "iexact", label=_("User"))
    involving = filters.CharFilter(method="by_or_to", label=_("Done by or to this user"))
    workspace = filters.CharFilter("workspace_name", "iexact", label=_("Workspace"))
    action = filters.CharFilter("action", "istartswith", label=_("Action"))
    since = filters.IsoDateTimeFilter("created_at", "gte", label=_("Since"))

    def by_or_to(self, entries: QuerySet[AuditEntry], _name: str, username: str) -> QuerySet[AuditEntry]:
        """Keep the entries by or about a user.

        A deleted user is matched by name, which is all that is left.
        """
        user = User.objects.filter(username__iexact=username)
        names_a_user = Q(action__startswith="user.") | Q(action__startswith="member.")
        named = Q(username__iexact=username) | (names_a_user & Q(target__iexact=username))
        return entries.filter(named | Q(actor__in=user) | Q(affected__in=user))

    def search(self, entries: QuerySet[AuditEntry], _name: str, text: str) -> QuerySet[AuditEntry]:
        """Keep the entries that have every word, as stored or as the page shows them in some language."""
        phrases = list(_phrases(entries))
        for word in text.split()[:MAX_SEARCH_WORDS]:
            stored = [Q(**{f"{column}__icontains": word}) for column in TEXT_COLUMNS]
            worded = {meaning for phrase, meaning in phrases if word.casefold() in phrase.casefold()}
            entries = entries.filter(Q(*stored, *worded, _connector=Q.OR))
        return entries


def _phrases(entries: QuerySet[AuditEntry]) -> Iterator[tuple[str, Q]]:
    """Yield each phrase that the page can show for these entries, with the entries that have it."""
    actions = list(entries.order_by().values_list("action", flat=True).distinct())
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            yield from ((audit_words.action_words(action), Q(action=action)) for action in actions)
            yield from ((str(words), Q(detail=detail)) for detail, words in audit_words.DETAILS.items())
            for noun in {action.partition(".")[0] for action in actions}:
                yield from _field_phrases(noun)


def _field_phrases(noun: str) -> Iterator[tuple[str, Q]]:
    for name in {*audit_words.LABELS, *audit_words.fields_of(noun)}:
        yield audit_words.label(noun, name), Q(changes__icontains=f'"field": "{name}"')
        for value, words in audit_words.choices(noun, name).items():
            yield str(words), Q(changes__icontains=f": {json.dumps(value)}")
