"""The spec's kinds of value: how each is tidied as people type it, and its limits."""

import posixpath
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from django.utils.translation import gettext as _
from pydantic import AfterValidator, BeforeValidator, Field

from core.variables import MAX_VARIABLES, NAME, RESERVED_PREFIX
from pools import sizes

MAX_INSTANCES = 4096
MAX_TEXT_BYTES = 64 * 1024  # Linux refuses an argument or a variable of 128 KiB.
MAX_LINE = 1024
MAX_LABELS, MAX_LABEL = 32, 100
MAX_PARAMETERS = 64
LARGEST_NUMBER = 2**53  # JSON's readers round a larger one.
PORT_NAME_PATTERN = "[a-z](?:[a-z0-9-]{0,18}[a-z0-9])?"
YEAR = 366 * 24 * 3600


def cleaned(*steps: Callable[[str], str]) -> BeforeValidator:
    """Return a validator that tidies text before a field's limits, so that spaces count as empty."""

    def clean(value: Any) -> Any:
        if not isinstance(value, str | int | float):
            return value
        # YAML reads `1` and `true` as a number and a boolean where people mean text.
        text = str(value).lower() if isinstance(value, bool) else str(value)
        for step in steps:
            text = step(text)
        return text

    return BeforeValidator(clean)


def tidy(text: str) -> str:
    if "\0" in text or re.search("[\ud800-\udfff]", text):
        raise ValueError(_("This holds a NUL or a broken character. Remove it."))
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise ValueError(_("This is longer than %(limit)d KiB.") % {"limit": MAX_TEXT_BYTES // 1024})
    return re.sub(r"\r\n?", "\n", text).removeprefix("\ufeff")


def one_line(text: str) -> str:
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", text):
        raise ValueError(_("Write this on one line, without control characters."))
    if len(text) > MAX_LINE:
        raise ValueError(
            _("This is too long: the limit is %(max_length)s characters.") % {"max_length": MAX_LINE}
        )
    return text


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(_("Enter a whole number."))
    return value


def counted(variables: Any) -> Any:
    """Refuse too many variables early. pydantic would check every entry before it counted them."""
    if isinstance(variables, dict) and len(variables) > MAX_VARIABLES:
        raise ValueError(_("There can be at most %(limit)d variables.") % {"limit": MAX_VARIABLES})
    return variables


def variable_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError(_("A variable's name has letters, digits and _, and does not start with a digit."))
    if name.startswith(RESERVED_PREFIX):
        raise ValueError(_("Names that start with TRAINSHED_ are reserved."))
    return name


def scalar(value: Any) -> Any:
    """Tidy a parameter's value. Text becomes a number where its variable would still read the same."""
    if isinstance(value, int | float) and not abs(value) < LARGEST_NUMBER:  # True of NaN too.
        return one_line(str(value))
    if isinstance(value, str):
        text = one_line(tidy(value).strip())
        if re.fullmatch(r"-?\d{1,15}(\.\d+)?(e-\d\d)?", text, re.ASCII):
            number = int(text) if text.lstrip("-").isdecimal() else float(text)
            return number if str(number) == text else text
        return text
    if not isinstance(value, int | float):
        raise ValueError(_("Give one number or text."))
    return value


def as_text(value: bool | int | float | str) -> str:
    """Return a parameter as its variable holds it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def label_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w./-]*", name):
        raise ValueError(_("A label's name has letters, digits and _ . / -, and no spaces."))
    return name


def label_value(value: str) -> str:
    if re.search("[,，]", value):
        raise ValueError(_("A label's value cannot hold a comma."))
    return value


def label_pairs(labels: Any) -> Any:
    """Take labels as a mapping, or as a list such as `[baseline, data=v2]`."""
    if isinstance(labels, list) and all(isinstance(each, str) for each in labels):
        pairs = [tuple(map(str.strip, each.partition("=")[::2])) for each in labels if each.strip()]
    elif isinstance(labels, dict):
        pairs = [(name, "" if value is None else value) for name, value in labels.items()]
    else:
        return labels
    if len(pairs) > MAX_LABELS:
        raise ValueError(_("There can be at most %(limit)d labels.") % {"limit": MAX_LABELS})
    found: dict[Any, Any] = {}
    for name, value in pairs:
        if found.setdefault(lower(name), value) != value:
            raise ValueError(_("%(name)s is in the list twice.") % {"name": lower(name)})
    return found


def label_texts(labels: dict[str, str] | None) -> list[str]:
    return [f"{name}={value}" if value else name for name, value in sorted((labels or {}).items())]


def port_name(name: str) -> str:
    # It becomes part of a host name.
    if not re.fullmatch(PORT_NAME_PATTERN, name):
        raise ValueError(
            _("A port's name has up to 20 letters, digits and hyphens, and starts with a letter.")
        )
    return name


def image_name(text: str) -> str:
    if not re.fullmatch(r"[\w.:/@\[\]+-]*", text, re.ASCII) or "://" in text:
        raise ValueError(_("Write the image as REGISTRY/NAME:TAG, without spaces or https://."))
    return text


def path_parts(path: str) -> list[str]:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise ValueError(_("The path “%(path)s” may not contain “..”.") % {"path": path})
    return parts


def sub_path(path: str) -> str:
    return "/".join(path_parts(path))


def mount_path(path: str) -> str:
    parts = path_parts(path)
    if not posixpath.isabs(path) or not parts:
        raise ValueError(_("Enter an absolute path, such as /mnt/data."))
    return "/" + "/".join(parts)


def pull_policy(value: Any) -> Any:
    names = {name.lower(): name for name in ("Always", "IfNotPresent", "Never")}
    return names.get(lower(value), value) if isinstance(value, str) else value


def quantity(read: Callable[[str], int], write: Callable[[int], str]) -> AfterValidator:
    return AfterValidator(lambda text: write(read(text)) if text else "")


Lower = BeforeValidator(lower)
Value = Annotated[str, cleaned(tidy)]
Text = Annotated[str, cleaned(tidy, str.strip)]
Word = Annotated[str, cleaned(tidy, str.strip, one_line)]
Name = Annotated[str, cleaned(tidy, str.strip, one_line, str.lower)]
Image = Annotated[Word, AfterValidator(image_name)]
SubPath = Annotated[Word, AfterValidator(sub_path)]
MountPath = Annotated[Word, AfterValidator(mount_path)]
VariableName = Annotated[Word, AfterValidator(variable_name)]
Variables = Annotated[dict[VariableName, Value], Field(max_length=MAX_VARIABLES), BeforeValidator(counted)]
Secrets = Annotated[
    dict[VariableName, Value | None], Field(max_length=MAX_VARIABLES), BeforeValidator(counted)
]
Scalar = Annotated[bool | int | float | str, BeforeValidator(scalar)]
Parameters = Annotated[dict[VariableName, Scalar], Field(max_length=MAX_PARAMETERS), BeforeValidator(counted)]
LabelName = Annotated[Name, Field(max_length=MAX_LABEL), AfterValidator(label_name)]
LabelValue = Annotated[Word, Field(max_length=MAX_LABEL), AfterValidator(label_value)]
Labels = Annotated[dict[LabelName, LabelValue], BeforeValidator(label_pairs)]
Cpu = Annotated[Word, quantity(sizes.parse_cpu, sizes.format_cpu)]
Bytes = Annotated[Word, quantity(sizes.parse_bytes, sizes.format_bytes)]
PullPolicy = Annotated[Literal["", "Always", "IfNotPresent", "Never"], BeforeValidator(pull_policy)]
Whole = BeforeValidator(not_boolean)
PortName = Annotated[Name, AfterValidator(port_name)]
Port = Annotated[int, Field(ge=1, le=65535), Whole]
UserId = Annotated[int, Field(ge=0, lt=2**31), Whole]
Seconds = Annotated[int, Field(ge=1, le=YEAR), Whole]
