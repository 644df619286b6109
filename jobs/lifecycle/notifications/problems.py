"""Why a message was not sent, in a sentence of ours. Apprise tells only its log, and only in English."""

import re
from collections.abc import Iterable
from typing import Any

from django.utils.translation import gettext_noop

from core.languages import gettext as _

EXCEPTION = "Socket Exception: "
MAX_QUOTE_LENGTH = 300

# The first that matches gives the sentence. No group may take in an address, which an exception can hold.
CAUSES = (
    (r"rejected our notification: code=(\S+) msg=(.*)", gettext_noop("The service refused the message: %s")),
    (r"error=(3\d\d)\.$", gettext_noop("The address redirects (HTTP %s). Enter the one that it leads to.")),
    (r"error=(\d{3})\.$", gettext_noop("The service refused the message with HTTP %s.")),
    (
        rf"^{EXCEPTION}\((53[045]),",
        gettext_noop("The mail server refused the username or password (SMTP %s)."),
    ),
    (
        rf"^{EXCEPTION}(?:{{.*?: )?\((\d{{3}}),",
        gettext_noop("The mail server refused the message (SMTP %s)."),
    ),
    ("CERTIFICATE_VERIFY_FAILED", gettext_noop("The service's certificate is not trusted.")),
    (r"\[SSL|STARTTLS extension", gettext_noop("The service does not offer TLS at this port.")),
    (r"NameResolutionError|\[Errno -\d\]", gettext_noop("The service's host name is not found.")),
    ("Connection refused", gettext_noop("Nothing is listening at this address.")),
    ("timed out", gettext_noop("The service did not answer.")),
    (f"^{EXCEPTION}", gettext_noop("The connection to the service failed.")),
)


def explain(entries: Iterable[Any]) -> str:
    """Say why a message was not sent, from Apprise's log of it down to the debug level."""
    lines = [
        entry.message
        for entry in entries
        if entry.level in ("WARNING", "ERROR") or entry.message.startswith(EXCEPTION)
    ]
    for pattern, sentence in CAUSES:
        if found := next(filter(None, (re.search(pattern, line) for line in lines)), None):
            return (
                _(sentence) % " ".join(found.groups())[:MAX_QUOTE_LENGTH] if found.groups() else _(sentence)
            )
    if lines:
        return _("The message was not sent: %s") % " ".join(lines)[:MAX_QUOTE_LENGTH]
    return _("The service did not answer.")
