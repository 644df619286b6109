"""The parts of an audit entry, for its page."""

import json
from typing import Any

from django import template

from accounts import audit_words
from accounts.audit import Change
from accounts.models import AuditEntry
from core.languages import in_readers_language
from core.templatetags.ui import duration

register = template.Library()
register.filter("in_words", audit_words.action_words)


@register.filter
def detail_in_words(entry: AuditEntry) -> str:
    return str(audit_words.DETAILS.get(entry.detail) or in_readers_language(entry.detail))


@register.filter
def changes_in_words(entry: AuditEntry) -> list[dict[str, str]]:
    noun, _dot, verb = entry.action.partition(".")
    return [
        {
            "label": audit_words.label(noun, change["field"]),
            "key": change.get("key", ""),
            "values": _values(noun, change, existed=verb not in ("add", "create"), stays=verb != "remove"),
        }
        for change in entry.changes
    ]


def _values(noun: str, change: Change, existed: bool, stays: bool) -> str:
    old, new = change.get("old"), change.get("new")
    if isinstance(new, list) and (differences := _list_differences(old or [], new)):
        return differences
    sides = []
    if existed and "old" in change:
        sides.append(old)
    if stays and "new" in change:
        sides.append(new)
    return " → ".join(_value(noun, change["field"], value) for value in sides)


def _list_differences(old: list[Any], new: list[Any]) -> str:
    removed = [f"− {_text(each)}" for each in old if each not in new]
    return " ".join(removed + [f"+ {_text(each)}" for each in new if each not in old])


def _value(noun: str, field: str, value: Any) -> str:
    if isinstance(value, str | int) and (words := audit_words.choices(noun, field).get(value)):
        return str(words)
    if value in (None, ""):
        return "–"
    return duration(value) if field.endswith("_seconds") else _text(value)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
