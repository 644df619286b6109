import json
import re
from collections.abc import Callable
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from core import yaml_text
from pools import sizes, tolerations
from pools.models.pool import MAX_RUN_SECONDS

MAX_YAML_CHARACTERS = 50_000
CODE = {"class": "font-monospace", "spellcheck": "false", "autocomplete": "off"}
# A secret never comes back from the server, so htmx keeps its input when the form returns with errors.
KEPT = {"hx-preserve": "true"}


class SecretTextarea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


def password(label: Any, **kwargs: Any) -> forms.CharField:
    widget = forms.PasswordInput(KEPT | {"autocomplete": "new-password"})
    return forms.CharField(label=label, required=False, max_length=10_000, widget=widget, **kwargs)


def _lines(text: str) -> list[str]:
    lines = text.replace("\ufeff", "").replace(",", "\n").splitlines()
    return [line.strip() for line in lines if line.strip()]


class LinesField(forms.CharField):
    """A list, typed one entry a line or with commas."""

    def __init__(self, placeholder: str = "", rows: int = 2, **kwargs: Any) -> None:
        widget = forms.Textarea(CODE | {"rows": rows, "placeholder": placeholder})
        super().__init__(required=False, widget=widget, **kwargs)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(self.to_lines(value)) if isinstance(value, list | dict) else value

    def to_python(self, value: Any) -> Any:
        return self.from_lines(_lines(super().to_python(value) or ""))

    def entries(self, text: str) -> dict[str, str]:
        return {line: line for line in _lines(text)}

    def to_lines(self, value: Any) -> list[str]:
        return value

    def from_lines(self, lines: list[str]) -> Any:
        return lines


class LabelsField(LinesField):
    def entries(self, text: str) -> dict[str, str]:
        return {re.split("[=:]", line)[0].strip(): line for line in _lines(text)}

    def to_lines(self, value: dict[str, str]) -> list[str]:
        return [f"{key}={text}" for key, text in value.items()]

    def from_lines(self, lines: list[str]) -> dict[str, str]:
        labels: dict[str, str] = {}
        for line in lines:
            key, separator, value = (
                part.strip(" \t\xa0\"'") for part in line.replace(":", "=").partition("=")
            )
            if not separator:
                raise ValidationError(_("Write “%(line).80s” as KEY=VALUE.") % {"line": line})
            if labels.setdefault(key, value) != value:
                raise ValidationError(_("“%(key).80s” is given two values.") % {"key": key})
        return labels


class PriorityClassesField(LabelsField):
    def from_lines(self, lines: list[str]) -> Any:
        whole = forms.IntegerField(error_messages={"invalid": _("Write each line as CLASS=PRIORITY.")})
        return {name: whole.clean(lowest or "-") for name, lowest in super().from_lines(lines).items()}


class TolerationsField(LinesField):
    def to_lines(self, value: list[dict]) -> list[str]:
        return [tolerations.write(toleration) for toleration in value]

    def from_lines(self, lines: list[str]) -> list[dict]:
        return [tolerations.parse(line) for line in lines]


class QuantityField(forms.CharField):
    parse: Callable[[str], int]
    write: Callable[[int], str]

    def __init__(self, placeholder: str, **kwargs: Any) -> None:
        super().__init__(required=False, widget=forms.TextInput({"placeholder": placeholder}), **kwargs)

    def prepare_value(self, value: Any) -> Any:
        return (self.write(value) if value else "") if isinstance(value, int) else value

    def to_python(self, value: Any) -> Any:
        try:
            return self.parse(super().to_python(value) or "0")
        except ValueError as error:
            raise ValidationError(str(error)) from error


class CpuField(QuantityField):
    parse, write = staticmethod(sizes.parse_cpu), staticmethod(sizes.format_cpu)


class BytesField(QuantityField):
    parse, write = staticmethod(sizes.parse_bytes), staticmethod(sizes.format_bytes)


class DurationField(forms.FloatField):
    """Whole seconds, typed in a larger unit. It is at most a year."""

    def __init__(self, unit_seconds: int, **kwargs: Any) -> None:
        self.unit_seconds = unit_seconds
        super().__init__(required=False, min_value=0, max_value=MAX_RUN_SECONDS // unit_seconds, **kwargs)

    def prepare_value(self, value: Any) -> Any:
        return f"{value / self.unit_seconds:.8g}" if isinstance(value, int) else value

    def clean(self, value: Any) -> int | None:
        units = super().clean(value)
        return None if units is None else round(units * self.unit_seconds)


class YamlField(forms.Field):
    """YAML that JSON can hold."""

    widget = forms.Textarea(CODE | {"rows": 24})

    def prepare_value(self, value: Any) -> Any:
        return yaml_text.dump(value) if isinstance(value, dict) else value

    def entries(self, text: str) -> dict[str, str]:
        """Return each top-level key with the lines under it."""
        blocks = re.split(r"\n(?=\w)", text.strip("\n"))
        return {block.partition(":")[0]: block for block in blocks}

    def to_python(self, value: Any) -> Any:
        document = yaml_text.load(value or "", MAX_YAML_CHARACTERS)
        try:
            return json.loads(json.dumps(document, default=str, allow_nan=False))
        except (ValueError, TypeError) as error:
            raise ValidationError(_("Only text, numbers, lists and mappings can be used.")) from error
