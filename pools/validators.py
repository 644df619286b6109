"""The names that Kubernetes accepts, checked before a cluster has to refuse them."""

import re
from collections.abc import Callable, Mapping
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.utils.translation import gettext_lazy as _

from core import certificates

MAX_ENTRIES = 5000
MAX_CARDS = 1024
MAX_FOLDER_NAME_BYTES = 255
PRIORITIES = range(-100, 101)
DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
DNS_NAME = r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?"
LABEL_VALUE = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
LABEL_KEY = rf"({DNS_NAME}/)?{LABEL_VALUE}"


def _whole(pattern: str, message: object) -> RegexValidator:
    return RegexValidator(rf"\A(?:{pattern})\Z", message, flags=re.ASCII)  # type: ignore[arg-type]


short_name = _whole(
    LABEL_VALUE, _("Use letters, digits, hyphens, dots and underscores, with a letter or digit at each end.")
)
namespace = _whole(DNS_LABEL, _("A namespace has only lower-case letters, digits and hyphens."))
object_name = _whole(DNS_NAME, _("A Kubernetes name has only lower-case letters, digits, hyphens and dots."))
image = _whole(r"[A-Za-z0-9][-\w.:/@]{0,499}", _("Write an image such as registry.example/train:1.4."))
image_tag = _whole(r"\w[-\w.]{0,127}", _("A tag has only letters, digits, dots, hyphens and underscores."))
bucket = _whole(r"[A-Za-z0-9][-\w.]{1,254}", _("Give the bucket's name alone, such as training-data."))
access_key = _whole(r"[!-~]+", _("A key has no spaces, and only ASCII characters. Copy it again."))
region = _whole(DNS_LABEL, _("Write a region such as cn-north-4."))
host = _whole(r"[-\w.:\[\]]+", _("Give a host name or an address, without a path."))


def each(validator: Callable[[str], None]) -> Callable[[list[str]], list[str]]:
    """Return a cleaner for a list: it drops repeats, and names the entry at fault."""

    def clean(entries: list[str]) -> list[str]:
        if len(entries) > MAX_ENTRIES:
            raise ValidationError(_("There can be at most %(limit)d entries.") % {"limit": MAX_ENTRIES})
        for entry in entries:
            try:
                validator(entry)
            except ValidationError as error:
                raise ValidationError(f"“{entry[:80]}”: {error.messages[0]}") from error
        return list(dict.fromkeys(entries))

    return clean


def label_key(key: str) -> None:
    if not re.fullmatch(LABEL_KEY, key, re.ASCII):
        raise ValidationError(_("“%(key).80s” is not a valid Kubernetes key.") % {"key": key})


def labels(pairs: Mapping[str, str]) -> None:
    for key, value in pairs.items():
        label_key(key)
        if value and not re.fullmatch(LABEL_VALUE, value, re.ASCII):
            raise ValidationError(_("“%(value).80s” is not a valid label value.") % {"value": value})


def priority_classes(classes: Mapping[str, int]) -> None:
    each(short_name)(list(classes))  # Kueue takes the name as a label's value.
    each(object_name)(list(classes))
    if not set(classes.values()) <= set(PRIORITIES):
        message = _("Enter a priority from %(lowest)d to %(highest)d.")
        raise ValidationError(message % {"lowest": PRIORITIES[0], "highest": PRIORITIES[-1]})
    if len(set(classes.values())) < len(classes):
        raise ValidationError(_("Two classes begin at the same priority."))


def absolute_path(path: str) -> None:
    if not path.startswith("/") or ".." in path.split("/") or not path.isprintable():
        raise ValidationError(_("Give a path that starts with / and has no “..” in it."))


def folder(path: str) -> None:
    parts = path.split("/")
    if ".." in parts or "\\" in path or not path.isprintable():
        raise ValidationError(_("Write a folder such as teams/vision, without “..” or backslashes."))
    if any(len(part.encode()) > MAX_FOLDER_NAME_BYTES for part in parts):
        message = _("A folder's name can be at most %(limit)d bytes.")
        raise ValidationError(message % {"limit": MAX_FOLDER_NAME_BYTES})


def clean_certificates(text: str) -> str:
    try:
        pem = certificates.clean(text) if text.strip() else ""
    except ValueError:
        message = _(
            "Paste the whole certificate, from BEGIN CERTIFICATE to END CERTIFICATE with their dashes."
        )
        raise ValidationError(message) from None
    if len(pem) > certificates.MAX_CHARACTERS:
        raise ValidationError(
            _("These are too many. Leave out the public authorities, which are trusted anyway.")
        )
    return pem


def clean_url(text: str, *, with_user: bool = False) -> str:
    """Return an http(s) address without its final slash. A bare host means https."""
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        (parts.hostname or "").encode("idna")
    except ValueError:
        valid = False
    if not valid or re.search(r"[^!-~]|[?#]", text) or (parts.username is not None and not with_user):
        raise ValidationError(_("Write an address such as https://host.example:9000."))
    return parts.geturl().rstrip("/")
