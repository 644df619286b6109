"""Fields that only carry values between a spec and its inputs. Whether a value is right is for pre-flight."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from core.variables import format_lines, parse_lines
from jobs.planning.spec.values import as_text, label_texts

SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
CHINESE_UNITS = {"天": "d", "小时": "h", "分钟": "m", "分": "m", "秒": "s"}
DURATION_PART = re.compile(
    r"(\d{1,9}(?:\.\d{1,3})?)\s*(d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"
)
CODE: dict[str, Any] = {"class": "font-monospace", "spellcheck": "false", "autocapitalize": "off"}


class Text(forms.Field):
    """`initial` is what a new form starts with. Further arguments become the input's attributes."""

    def __init__(
        self, label: Any = "", help_text: Any = "", *, needed: bool = False, initial: str = "", **attrs: Any
    ) -> None:
        super().__init__(label=label, help_text=help_text, initial=initial, required=False)
        self.needed = needed
        self.widget.attrs |= {name.replace("_", "-"): value for name, value in attrs.items()}

    def to_python(self, value: Any) -> Any:
        """Return the spec's value, or None to leave it unset."""
        return (value or "").strip() or None

    def to_input(self, value: Any) -> str:
        return str(value).lower() if isinstance(value, bool) else str(value)


class Hidden(Text):
    widget = forms.HiddenInput


class Area(Text):
    widget = forms.Textarea


class Exact(Area):
    """Keeps spaces and line breaks, which a one-line input would drop."""

    def to_python(self, value: Any) -> str:
        return value or ""


class Number(Text):
    """A text input, since a number input posts nothing at all when it holds a typo."""

    widget = forms.TextInput({"inputmode": "numeric"})


class Words(Text):
    def to_python(self, value: Any) -> list[str] | None:
        return [word.strip() for word in re.split("[,;，；]", value or "") if word.strip()] or None

    def to_input(self, value: Any) -> str:
        return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


class Labels(Words):
    def to_python(self, value: Any) -> list[str] | None:
        return [word.strip() for word in re.split("[,，]", value or "") if word.strip()] or None

    def to_input(self, value: Any) -> str:
        return super().to_input(label_texts(value) if isinstance(value, dict) else value)


class Parameters(Area):
    def to_python(self, value: Any) -> dict[str, Any] | None:
        return parse_lines(value or "") or None

    def to_input(self, value: Any) -> str:
        return format_lines({name: as_text(each) for name, each in value.items()})


class Numbers(Words):
    def to_python(self, value: Any) -> list[str] | None:
        return super().to_python(",".join((value or "").split()))


class Pairs(Text):
    """A mapping, typed as `NAME=VALUE, NAME=VALUE`."""

    def to_python(self, value: Any) -> dict[str, str] | None:
        text = re.sub(r"\s*[=:]\s*", "=", unicodedata.normalize("NFKC", value or "").lower())
        pairs = [word.split("=") for word in re.split(r"[\s,;]+", text) if word]
        if any(len(pair) != 2 for pair in pairs) or len(dict(pairs)) < len(pairs):
            raise forms.ValidationError(_("Write each name once, with its value, such as web=8080."))
        return dict(pairs) or None

    def to_input(self, value: Any) -> str:
        pairs = value.items() if isinstance(value, dict) else ()
        return ", ".join(f"{name}={each}" for name, each in pairs)


class Duration(Text):
    def to_python(self, value: Any) -> int | None:
        text = unicodedata.normalize("NFKC", value or "").strip().lower()
        for word, unit in CHINESE_UNITS.items():
            text = text.replace(word, unit)
        if len(text) > 100 or DURATION_PART.sub("", text):
            raise forms.ValidationError(_("Write a time with its unit, such as 90s, 30m, 2h or 1d 12h."))
        parts = DURATION_PART.findall(text)
        return round(sum(Decimal(count) * SECONDS_IN[unit[0]] for count, unit in parts)) if parts else None

    def to_input(self, value: Any) -> str:
        return format_duration(value) if isinstance(value, int) and value >= 0 else str(value)


class Flag(Text):
    widget = forms.CheckboxInput

    def to_python(self, value: Any) -> bool | None:
        return True if value else None

    def to_input(self, value: Any) -> str:
        return "on" if value else ""


class Choice(Text):
    widget: Any = forms.Select

    def __init__(self, *args: Any, choices: Iterable[tuple[str, Any]] = (), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.widget.choices = list(choices)


class Several(Choice):
    widget = forms.CheckboxSelectMultiple

    def to_python(self, value: Any) -> list[str] | None:
        return list(value) or None


def split_duration(seconds: int) -> list[tuple[int, str]]:
    parts = []
    for unit, length in SECONDS_IN.items():
        count, seconds = divmod(seconds, length)
        if count:
            parts.append((count, unit))
    return parts or [(0, "s")]


def format_duration(seconds: int) -> str:
    return " ".join(f"{count}{unit}" for count, unit in split_duration(seconds))
