"""Sending through Apprise. It is imported on first use, which spares every start its import time."""

import logging
import re
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from jobs.notifications.models import Channel

SEND_TIMEOUT = 20
MAIL_SCHEMES = ("mailto://", "mailtos://")
TONES = {"failed": "failure", "hung": "warning", "finished": "success"}


def asset() -> Any:
    import apprise

    # Without the image addresses, messages would make their readers fetch Apprise's icons.
    identity: dict[str, Any] = {
        "app_id": "Trainshed",
        "app_desc": "Trainshed",
        "app_url": settings.PUBLIC_URL,
    }
    return apprise.AppriseAsset(**identity, image_url_mask="", image_url_logo="", http_redirects=False)


def url_to_service(url: str) -> Any:
    import apprise

    service = apprise.Apprise.instantiate(url, asset())
    if service is None:
        raise ValidationError(_("Apprise does not know this address, or a part of it is missing."))
    service.redirects = False
    return service


def set_url(channel: Channel, url: str) -> None:
    channel.service = str(url_to_service(url).service_name)
    channel.url, channel.is_email = url, url.lower().startswith(MAIL_SCHEMES)
    channel.problem, channel.last_used_at = "", None


def defused(text: str) -> str:
    """A zero-width space keeps a job's name or log from mentioning everyone, or from becoming a link."""
    return re.sub(r"(@|<|\](?=\())", "\\1\u200b", text)


def send(channel: Channel, address: str, title: str, body: str, occasion: str = "") -> bool:
    """Send one message, and keep the outcome on the channel. `address` is for a mail server."""
    import apprise

    service, sender = url_to_service(channel.url), apprise.Apprise(asset=asset())
    if channel.is_email:
        service.targets = [(False, address)]
    else:
        title, body = defused(title), defused(body)
    sender.add(service)
    tone = TONES.get(occasion, "info")
    result = sender.notify(body, title, tone, "text", timeout=SEND_TIMEOUT, log_level=logging.WARNING)
    complaints = " ".join(entry.message for entry in result.logs())[:500]
    channel.problem = "" if result else complaints or _("The service did not answer.")
    Channel.objects.filter(pk=channel.pk).update(problem=channel.problem, last_used_at=timezone.now())
    return bool(result)
