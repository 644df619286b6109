"""A form for one mapping of the spec. Its field `a__b` is the spec's `a.b`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Self, cast

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

from core.forms.rendering import StyledField
from jobs.planning import Finding
from jobs.web.wizard.fields import Several, Text

Part = dict[str, Any]


class Input(StyledField):
    def build_widget_attrs(self, attrs: dict[str, Any], widget: forms.Widget | None = None) -> dict[str, Any]:
        needed = {"aria-required": "true"} if cast(Text, self.field).needed else {}
        return super().build_widget_attrs(attrs | needed, widget)

    @property
    def warnings(self) -> list[str]:
        return cast(Section, self.form).warnings.get(self.name, [])


class Section(forms.Form):
    bound_field_class = Input
    main_field = "name"  # Where a finding about the whole mapping stands.
    # Fields that start folded away, by the name of their fold.
    folds: dict[str, tuple[str, ...]] = {}

    def __init__(self, values: QueryDict, prefix: str = "") -> None:
        super().__init__(values, prefix=prefix)
        self.values = values
        self.warnings: dict[str, list[str]] = defaultdict(list)
        self.key = prefix.rpartition(".")[2]

    @classmethod
    def rows(cls, values: QueryDict, name: str) -> list[Self]:
        """Return a list's rows.

        Each posts its key under the list's name, so that adding and removing renames no input.
        """
        return [cls(values, f"{name}.{key}") for key in dict.fromkeys(values.getlist(name))]

    @classmethod
    def fill(cls, values: QueryDict, prefix: str, part: Mapping[str, Any]) -> None:
        """Write a part of a spec into the inputs, as the reverse of `part`."""
        for name, field in cls.base_fields.items():
            value: Any = part
            for step in name.split("__"):
                value = value.get(step) if isinstance(value, Mapping) else None
            key = f"{prefix}.{name}" if prefix else name
            if isinstance(field, Several):
                values.setlist(key, list(value or ()))
            elif value is not None:
                values[key] = cast(Text, field).to_input(value)

    def add_prefix(self, field_name: str) -> str:
        return f"{self.prefix}.{field_name}" if self.prefix else field_name

    def text(self, name: str) -> str:
        return self.data.get(self.add_prefix(name), "").strip()

    def texts(self, name: str) -> list[str]:
        return [text for each in self.values.getlist(self.add_prefix(name)) if (text := each.strip())]

    def set(self, name: str, value: str) -> None:
        self.values[self.add_prefix(name)] = value

    def part(self) -> Part:
        """Return what was filled in, nested as in the spec."""
        self.is_valid()  # Django fills `cleaned_data` on the first call.
        part: Part = {}
        for name, value in self.cleaned_data.items():
            if value is not None:
                *parents, last = name.split("__")
                holder = part
                for step in parents:
                    holder = holder.setdefault(step, {})
                holder[last] = value
        return part

    def field_at(self, path: str) -> str:
        """Return the field that stands for a path within `part`, or an empty string."""
        name = path.replace(".", "__")
        return next((each for each in self.fields if f"{each}__".startswith(f"{name}__")), "")

    def show(self, name: str, finding: Finding) -> None:
        if not finding.blocks:
            self.warnings[name].append(finding.message)
        elif name not in self.errors:
            self.errors[name] = self.error_class([finding.message])

    def offer(self, name: str, choices: Iterable[tuple[str, Any]]) -> None:
        """Set a field's choices. A value that is not among them stays, for pre-flight to explain."""
        listed = dict(choices)
        for value in self.texts(name):
            listed.setdefault(value, _("%(name)s (not available)") % {"name": value})
        self.fields[name].widget.choices = list(listed.items())

    def choose(self, name: str, choices: Iterable[tuple[str, Any]], afresh: bool) -> bool:
        """Offer choices, and take the first if none is made. `afresh` also gives up one that is gone.

        Returns whether the value has changed.
        """
        listed, value = list(choices), self.text(name)
        if not value or (afresh and value not in dict(listed)):
            self.set(name, listed[0][0] if listed else "")
        self.offer(name, listed)
        return value != self.text(name)

    @property
    def open_folds(self) -> list[str]:
        return [fold for fold, names in self.folds.items() if any(map(self.stands_out, names))]

    def stands_out(self, name: str) -> bool:
        usual = self.text(name) in ("", self.fields[name].initial)
        return not usual or name in self.errors or bool(self.warnings.get(name))


def add_row(values: QueryDict, name: str) -> str:
    """Append a row to the list `name`, and return its prefix."""
    taken = values.getlist(name)
    key = len(taken)
    while str(key) in taken:
        key += 1
    values.appendlist(name, str(key))
    return f"{name}.{key}"
