"""From the address that an admin typed to an Apprise service.

Apprise is imported on first use, which spares every start its import time.
"""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError

from core.languages import gettext as _

DINGTALK_HOOK = "oapi.dingtalk.com/robot/send"
FEISHU_HOOK = re.compile(r"open\.feishu\.cn/open-apis/bot/v2/hook/([^/]+)/?")
WEBHOOK_SCHEMES = {"http": "json", "https": "jsons"}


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
    service = None
    # A parser's exception may quote the address, so none is passed on.
    with suppress(Exception):
        service = _instantiate(url) or _web_address_to_service(url)
    if service is None:
        raise ValidationError(
            _("This address is not understood. Enter a webhook's whole address, or follow an example.")
        )
    service.redirects = False
    return service


def _instantiate(url: str) -> Any:
    import apprise

    from jobs.lifecycle.notifications.dingtalk import DingTalk

    if url.lower().startswith("dingtalk://"):
        return DingTalk(**DingTalk.parse_url(url) | {"asset": asset()})
    return apprise.Apprise.instantiate(url, asset())


def _web_address_to_service(url: str) -> Any:
    """Return the service for a chat room's address that Apprise does not know, or a plain webhook."""
    parts = urlsplit(url)
    if parts.scheme not in WEBHOOK_SCHEMES or not parts.hostname or parts.port == 0 or re.search(r"\s", url):
        return None
    place = parts.netloc.lower() + parts.path
    if place == DINGTALK_HOOK:
        query = dict(parse_qsl(parts.query))
        return _instantiate(f"dingtalk://{query['access_token']}?secret={quote(query.get('secret', ''))}")
    if hook := FEISHU_HOOK.fullmatch(place):
        return _instantiate(f"feishu://{hook[1]}")
    if webhook := _instantiate(f"{WEBHOOK_SCHEMES[parts.scheme]}://{parts.netloc}"):
        # Set afterwards, or Apprise would take the query for its own options and quote the path anew.
        webhook.fullpath = parts._replace(scheme="", netloc="", fragment="").geturl()
    return webhook
