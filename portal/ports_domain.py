"""The setting under which jobs' ports get their host names."""

import re
from urllib.parse import SplitResult

from django.core.exceptions import ImproperlyConfigured

LABEL = "[a-z0-9]([a-z0-9-]*[a-z0-9])?"
DOMAIN = re.compile(
    rf"(?:https?://)?(?:\*?\.)?(?P<host>(?P<name>({LABEL}\.)*[a-z][a-z0-9-]*)(:\d{{1,5}})?)/?"
)


def ports_domain(text: str, public: SplitResult) -> str:
    """Return the domain, with its port if it has one."""
    if not text:
        return ""
    found = DOMAIN.fullmatch(text.lower())
    if not found:
        raise ImproperlyConfigured(
            "TRAINSHED_PORTS_DOMAIN must be a domain, such as trainshed-ports.example."
        )
    # Only HTTPS has cookies that a neighbouring host cannot overwrite.
    neighbours = found["name"].split(".")[-2:] == (public.hostname or "").split(".")[-2:]
    if public.scheme != "https" and neighbours and found["name"] != "localhost":
        raise ImproperlyConfigured(
            "Without https://, TRAINSHED_PORTS_DOMAIN must not share a parent domain with the console: "
            "a job's pages could set the console's cookies."
        )
    return found["host"]
