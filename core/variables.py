"""Environment variables as people paste them, and the fields that edit a set of defaults."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core import assignments
from core.assignments import NAME

MAX_VARIABLES = 500
MAX_VALUE_BYTES = 64 * 1024  # Linux refuses a variable of 128 KiB.
# An instance gets up to seven sets. Together they must fit exec's 2 MiB, and three of them a Secret's 1 MiB.
MAX_SET_BYTES = 256 * 1024
TOO_MANY_BYTES = gettext_lazy("The variables exceed %(limit)d KiB in all.")
RESERVED_PREFIX = "TRAINSHED_"
MASK = "••••••••"
SECRET_NAME = re.compile(
    r"(^|_)(TOKEN|PASSWORD|PASSWD|PASSPHRASE|SECRET|(API|SECRET|ACCESS|PRIVATE|SSH)_?KEY)$", re.IGNORECASE
)
TOKENIZER_SETTING = re.compile(r"(^|_)(BOS|EOS|PAD|UNK|SEP|CLS|MASK|STOP|PER|MAX)_TOKEN$", re.IGNORECASE)


def looks_secret(name: str) -> bool:
    return bool(SECRET_NAME.search(name)) and not TOKENIZER_SETTING.search(name)


def parse_lines(text: str) -> dict[str, str]:
    """Read NAME=VALUE lines. Comments, `export` and quotes are dropped."""
    variables: dict[str, str] = {}
    for number, name, value in assignments.read(text):
        if variables.setdefault(name, value) != value:
            message = _("Line %(number)d gives %(name)s a second, different value.")
            raise ValidationError(message % {"number": number, "name": name})
        if len(variables) > MAX_VARIABLES:
            break
    # Each caller has its own rule for line breaks.
    validate({name: value.replace("\n", " ") for name, value in variables.items()})
    return variables


def format_lines(variables: Mapping[str, str]) -> str:
    """Return the text from which `parse_lines` gives `variables` back."""
    return "\n".join(assignments.write(name, value) for name, value in variables.items())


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
        variables = parse_lines(value or "")
        validate(variables)
        return variables

    def entries(self, text: str) -> dict[str, str]:
        """Return each variable's line, by its name."""
        with suppress(ValidationError):
            return {name: assignments.write(name, value) for name, value in parse_lines(text).items()}
        lines = filter(None, map(str.strip, text.split("\n")))
        return {re.sub(r"^export\s+", "", line).partition("=")[0].strip(): line for line in lines}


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
        with suppress(ValidationError):
            given = parse_lines(value or "")
            return "\n".join(f"{name}={MASK if each == MASK else ''}" for name, each in given.items())
        lines = re.findall(
            rf"^[ \t]*(?:export[ \t]+)?({NAME.pattern})[ \t]*=[ \t]*({MASK})?", value or "", re.MULTILINE
        )
        return "\n".join(f"{name}={mask}" for name, mask in lines)

    def to_python(self, value: Any) -> dict[str, str]:
        given = keep_masked(super().to_python(value), self.stored)
        validate_secrets(given)
        return given
