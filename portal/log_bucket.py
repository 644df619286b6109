"""The settings of the bucket for ended jobs' logs."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

NAME = "TRAINSHED_LOG_BUCKET"


@dataclass(frozen=True)
class LogBucket:
    prefix: str  # Empty, or ending with a slash.
    storage: dict[str, str] = field(repr=False)  # The fields of a pools.models.Storage.


def log_bucket(text_of: Callable[[str], str]) -> LogBucket | None:
    if not (address := text_of(NAME)):
        return None
    if not (match := re.fullmatch(r"(?:s3|obs|oss)://([\w.-]+)(/.*)?", address, re.IGNORECASE)):
        raise ImproperlyConfigured(f"{NAME} must look like s3://BUCKET/FOLDER.")
    needed = {each: text_of(f"{NAME}_{each.upper()}") for each in ("endpoint", "access_key", "secret_key")}
    if missing := [f"{NAME}_{each.upper()}" for each, value in needed.items() if not value]:
        raise ImproperlyConfigured(f"{NAME} needs {' and '.join(missing)} too.")
    needed["endpoint"] = needed["endpoint"].rstrip("/")
    endpoint = urlsplit(needed["endpoint"])
    if endpoint.scheme not in ("http", "https") or not endpoint.hostname or endpoint.path:
        raise ImproperlyConfigured(f"{NAME}_ENDPOINT must look like https://s3.example.com.")
    prefix = "".join(f"{part}/" for part in (match[2] or "").split("/") if part not in ("", "."))
    return LogBucket(prefix, needed | {"bucket": match[1].lower(), "region": text_of(f"{NAME}_REGION")})
