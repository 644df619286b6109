"""Edit forms that write only what their user changed, however long they were left open.

A form carries what it showed in a hidden input. When it comes back, the user's changes are applied to what is
stored now, as in a three-way merge, and the result is validated as if it had been typed.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django import forms
from django.core import signing
from django.utils.functional import cached_property
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext as _

SHOWN = "shown"

# The parts of an input that can change apart: each ticked box, each line, or else the whole under the key "".
Entries = dict[str, str]


class MergingForm(forms.BaseForm):
    """Its `initial` must be what is stored now, and its template must include `shown_input`.

    A text field that holds several entries defines `entries(text)`, which maps a key to that entry's lines.
    """

    @property
    def merges(self) -> bool:
        """False for a form that creates something."""
        return True

    def shown_input(self) -> str:
        if not self.merges:
            return ""
        shown = self._shown or {name: _entries(self[name], values) for name, values in self._stored.items()}
        signed = signing.dumps(shown, salt=SHOWN, compress=True)
        return format_html('<input type="hidden" name="{}" value="{}">', SHOWN, signed)

    def full_clean(self) -> None:
        if not (self.merges and SHOWN in self.data):
            super().full_clean()
            return
        typed = self.data
        self.data, conflicts = self._merge()
        try:
            super().full_clean()
        finally:
            self.data = typed  # A form with errors goes back as it came, with the same `shown`.
        if self._shown is None:
            self.add_error(None, _("This form is out of date. Reload the page."))
        message = _(
            "Since you opened this page, this was changed to “%(value)s”. Save again to replace that."
        )
        for name, value in conflicts.items():
            self.add_error(name, message % {"value": Truncator(value).chars(300)})

    @cached_property
    def _shown(self) -> dict[str, Entries] | None:
        with suppress(signing.BadSignature):
            return signing.loads(self.data.get(SHOWN, ""), salt=SHOWN)
        return None

    @cached_property
    def _stored(self) -> dict[str, list[str]]:
        """What a fresh form would post, by input."""
        return {each.name: _as_posted(each) for each in self if not each.field.widget.needs_multipart_form}

    def _merge(self) -> tuple[Any, dict[str, str]]:
        """Return the data to validate, and what is stored now wherever both sides changed the same entry."""
        posted: Any = self.data
        data, conflicts = posted.copy(), {}
        for name, stored in self._stored.items():
            field, shown = self[name], (self._shown or {}).get(name)
            mine, theirs = _entries(field, posted.getlist(name)), _entries(field, stored)
            if shown is None or list(mine.items()) == list(shown.items()):
                data.setlist(name, stored)
                continue
            merged, clashes = merge(shown, mine, theirs)
            if merged != mine:
                values = list(merged.values())
                data.setlist(name, values if _takes_several(field) else ["\n".join(values)])
            if clashes:
                conflicts[name] = _in_words(field, (theirs[key] for key in clashes if key in theirs))
            for key in clashes:  # The user is told now, so saving again is their choice.
                shown.pop(key, None)
                shown |= {key: theirs[key]} if key in theirs else {}
        return data, conflicts


def merge(base: Entries, mine: Entries, theirs: Entries) -> tuple[Entries, list[str]]:
    """Apply both sides' changes to `base`. Also returns the keys where they disagree; there, mine wins."""
    merged, clashes = {}, []
    for key in mine | theirs | base:
        was, own, other = base.get(key), mine.get(key), theirs.get(key)
        if own != was and other not in (was, own):
            clashes.append(key)
        if (value := other if own == was else own) is not None:
            merged[key] = value
    return merged, clashes


def _as_posted(field: forms.BoundField) -> list[str]:
    """Return a field's initial value as its widget would post it, and so without a stored password."""
    widget, value = field.field.widget, field.field.prepare_value(field.initial)
    if isinstance(widget, forms.CheckboxInput):
        return ["on"] if value else []
    rendered = widget.get_context(field.name, value, None)["widget"]["value"]
    return rendered if isinstance(rendered, list) else [rendered or ""]


def _entries(field: forms.BoundField, values: list[str]) -> Entries:
    if _takes_several(field):
        return {value: value for value in sorted(values)}
    # Browsers send a text area's line ends as CRLF, and drop those of other inputs.
    lines = "".join(values[-1:]).replace("\r\n", "\n").replace("\r", "\n")
    if hasattr(field.field, "entries"):
        return field.field.entries(lines)
    return {"": lines if isinstance(field.field.widget, forms.Textarea) else lines.replace("\n", "")}


def _takes_several(field: forms.BoundField) -> bool:
    return getattr(field.field.widget, "allow_multiple_selected", False)


def _in_words(field: forms.BoundField, values: Iterable[str]) -> str:
    labels = {str(value): label for value, label in getattr(field.field, "choices", ())}
    return ", ".join(str(labels.get(value, value)) for value in values)
