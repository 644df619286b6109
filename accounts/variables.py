"""Environment variables as people paste them, and the fields that edit a set of defaults."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
MAX_VARIABLES = 500
MAX_VALUE_BYTES = 64 * 1024  # Linux refuses a variable of 128 KiB.
# An instance gets up to seven sets. Together they must fit exec's 2 MiB, and three of them a Secret's 1 MiB.
MAX_SET_BYTES = 256 * 1024
TOO_MANY_BYTES = gettext_lazy("The variables exceed %(limit)d KiB in all.")
RESERVED_PREFIX = "TRAINSHED_"
MASK = "••••••••"


def parse_lines(text: str) -> dict[str, str]:
    """Read KEY=VALUE lines. Comments, `export` and a pair of quotes around the value are dropped.

    Errors name lines by number and never repeat them, since they may hold a secret.
    """
    variables: dict[str, str] = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        name, equals, value = re.sub(r"^export\s+", "", line).partition("=")
        name, value = name.strip(), value.strip()
        if not equals or not NAME.fullmatch(name):
            message = _("Line %(number)d is not NAME=VALUE. A name has letters, digits and underscores.")
            raise ValidationError(message % {"number": number})
        if _is_quoted(value):
            value = value[1:-1]
        if variables.setdefault(name, value) != value:
            message = _("Line %(number)d gives %(name)s a second, different value.")
            raise ValidationError(message % {"number": number, "name": name})
    validate(variables)
    return variables


def format_lines(variables: Mapping[str, str]) -> str:
    """The text from which `parse_lines` gives `variables` back."""
    return "\n".join(
        f'{name}="{value}"' if value != value.strip() or _is_quoted(value) else f"{name}={value}"
        for name, value in variables.items()
    )


def validate(variables: Mapping[str, str]) -> None:
    if len(variables) > MAX_VARIABLES:
        raise ValidationError(_("There can be at most %(limit)d variables.") % {"limit": MAX_VARIABLES})
    for name, value in variables.items():
        if not NAME.fullmatch(name):
            raise ValidationError(_("A variable's name has letters, digits and underscores only."))
        if name.startswith(RESERVED_PREFIX):
            raise ValidationError(_("Names that start with TRAINSHED_ are reserved."))
        if len(value.encode()) > MAX_VALUE_BYTES or re.search(r"[\0\r\n]", value):
            message = _("The value of %(name)s must be one line of at most %(limit)d KiB.")
            raise ValidationError(message % {"name": name, "limit": MAX_VALUE_BYTES // 1024})
    if size_of(variables) > MAX_SET_BYTES:
        raise ValidationError(TOO_MANY_BYTES % {"limit": MAX_SET_BYTES // 1024})


def size_of(variables: Mapping[str, object]) -> int:
    return sum(len(f"{name}={value or ''}".encode()) for name, value in variables.items())


def validate_secrets(variables: Mapping[str, str]) -> None:
    validate(variables)
    for name, value in variables.items():
        if not value:
            raise ValidationError(_("Give %(name)s a value, or leave it out.") % {"name": name})


def keep_masked(given: Mapping[str, str], stored: Mapping[str, str]) -> dict[str, str]:
    """Put the stored value wherever `given` still shows the mask."""
    for name, value in given.items():
        if "•" in value and (value != MASK or name not in stored):
            raise ValidationError(
                _("Type the whole value of %(name)s in place of the dots.") % {"name": name}
            )
    return {name: stored[name] if value == MASK else value for name, value in given.items()}


def _is_quoted(value: str) -> bool:
    return len(value) > 1 and value[0] == value[-1] and value[0] in "'\""


class VariablesField(forms.Field):
    """Edits a dict of variables as KEY=VALUE lines."""

    placeholder = "HF_ENDPOINT=https://mirror.example"
    default_help = gettext_lazy("One NAME=VALUE a line. A job's own variables win over these.")

    def __init__(self, **kwargs: Any) -> None:
        attrs = {"rows": 3, "class": "font-monospace", "spellcheck": "false", "autocomplete": "off"}
        widget = forms.Textarea(attrs | {"placeholder": self.placeholder})
        defaults: dict[str, Any] = {"required": False, "widget": widget, "help_text": self.default_help}
        super().__init__(**defaults | kwargs)

    def prepare_value(self, value: Any) -> Any:
        return format_lines(value) if isinstance(value, dict) else value

    def to_python(self, value: Any) -> dict[str, str]:
        return parse_lines(value or "")


class SecretVariablesField(VariablesField):
    """Like `VariablesField`, but no value is ever sent to the browser, not even one just typed."""

    placeholder = "HF_TOKEN=…"
    default_help = gettext_lazy(
        "One NAME=VALUE a line. Values are encrypted and never shown again. "
        "Leave the dots to keep a value; delete its line to remove it."
    )
    stored: Mapping[str, str] = {}

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        self.stored = form.get_initial_for_field(self, field_name) or {}
        return super().get_bound_field(form, field_name)

    def prepare_value(self, value: Any) -> str:
        if isinstance(value, dict):
            return format_lines(dict.fromkeys(value, MASK))
        # The form came back with errors. New values are left empty, to be typed again.
        lines = re.findall(
            rf"^[ \t]*(?:export[ \t]+)?({NAME.pattern})[ \t]*=[ \t]*({MASK})?", value or "", re.MULTILINE
        )
        return "\n".join(f"{name}={mask}" for name, mask in lines)

    def to_python(self, value: Any) -> dict[str, str]:
        given = keep_masked(super().to_python(value), self.stored)
        validate_secrets(given)
        return given
