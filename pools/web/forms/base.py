from collections.abc import Iterator
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError

from accounts.models import User
from core.forms.merging import MergingForm
from pools import changes


class SectionedForm(forms.BaseForm):
    """A form that `pools/parts/form.html` lays out."""

    # Heading to field names. Without any, the fields follow each other.
    sections: dict[Any, tuple[str, ...]] = {}
    # A field to the field that it depends on, and that one's values for which it shows.
    shown_when: dict[str, tuple[str, ...]] = {}

    def layout(self) -> Iterator[tuple[Any, list[tuple[forms.BoundField, tuple[str, ...]]]]]:
        for heading, names in (self.sections or {"": tuple(self.fields)}).items():
            if fields := [
                (self[name], self.shown_when.get(name, ())) for name in names if name in self.fields
            ]:
                yield heading, fields

    def add_error(self, field: str | None, error: Any) -> None:
        """Add an error. A model may name a field that the form lacks, or one that has an error already."""
        if not hasattr(error, "error_dict"):
            super().add_error(field, error)
            return
        for name, errors in error.error_dict.items():
            if name == NON_FIELD_ERRORS and self.errors:
                continue  # The model saw no value where a field failed.
            if name not in self.errors:
                super().add_error(name if name in self.fields else None, ValidationError(errors))

    def commit(self, user: User) -> None:
        raise NotImplementedError


class ChangeForm(SectionedForm, MergingForm, forms.ModelForm):
    renamable = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.loaded = changes.values_of(self.instance)
        if self.instance.pk and not self.renamable:
            self.fields.pop("name", None)

    @property
    def merges(self) -> bool:
        return self.instance.pk is not None

    def commit(self, user: User) -> None:
        many = [field.name for field in self.instance._meta.many_to_many if field.name in self.fields]
        changes.save(user, self.instance, self.loaded, **{name: self.cleaned_data[name] for name in many})
