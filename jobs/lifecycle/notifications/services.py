"""Sending through Apprise."""

import logging
import re
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone

from core.languages import in_every_language
from jobs.lifecycle.notifications import problems
from jobs.lifecycle.notifications.addresses import asset, url_to_service
from jobs.models import Channel

log = logging.getLogger(__name__)

SEND_TIMEOUT = 20  # To connect, and again for the answer.
TOTAL_TIMEOUT = 45  # Less than the wait before a retry, so that two tries never overlap.
MAIL_SCHEMES = ("mailto://", "mailtos://")
TONES = {
    **dict.fromkeys(("failed", "node"), "failure"),
    **dict.fromkeys(("hung", "idle", "preempted"), "warning"),
    "finished": "success",
}


def set_url(channel: Channel, url: str) -> None:
    channel.service = str(url_to_service(url).service_name)
    channel.url, channel.is_email = url, url.lower().startswith(MAIL_SCHEMES)
    channel.problem, channel.last_used_at = "", None


def defused(text: str) -> str:
    """Insert zero-width spaces, so that a job's text can neither mention everyone nor become a link."""
    return re.sub(r"(@|<|\](?=\())", "\\1\u200b", text)


def send(channel: Channel, address: str, title: str, body: str, occasion: str = "") -> bool:
    """Send one message, and keep the outcome on the channel. `address` is for a mail server."""
    try:
        result = _notify(channel, address, title, body, TONES.get(occasion, "info"))
        channel.problem = "" if result else in_every_language(problems.explain(result.logs()))
    except ValidationError as error:
        channel.problem = in_every_language(error.messages[0])
    if channel.problem:
        log.warning("A message to channel %s was not sent.", channel)
    Channel.objects.filter(pk=channel.pk).update(problem=channel.problem, last_used_at=timezone.now())
    return not channel.problem


def _notify(channel: Channel, address: str, title: str, body: str, tone: str) -> Any:
    import apprise

    service, sender = url_to_service(channel.url), apprise.Apprise(asset=asset())
    for timeout in ("socket_connect_timeout", "socket_read_timeout"):
        if getattr(service, timeout) == getattr(type(service), timeout):  # Else the address sets it.
            setattr(service, timeout, SEND_TIMEOUT)
    if channel.is_email:
        service.targets = [(False, address)]
    else:
        title, body = defused(title), defused(body)
    sender.add(service)
    return sender.notify(body, title, tone, "text", timeout=TOTAL_TIMEOUT, log_level=logging.DEBUG)
