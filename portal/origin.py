"""The Origin check for WebSockets, which browsers open with the user's cookies from any site."""

from typing import Any
from urllib.parse import urlsplit

from channels.security.websocket import WebsocketDenier
from django.conf import settings
from django.http.request import split_domain_port, validate_host

from accounts.web.api.authentication import bearer_secret


def is_own_origin(origin: str, host: str) -> bool:
    """Return whether a page of this console opened the socket.

    Unlike Channels' own check, this compares ports: other tools' pages share 127.0.0.1.
    """
    if origin in settings.CSRF_TRUSTED_ORIGINS:
        return True
    if origin not in (f"{scheme}://{host}" for scheme in {"https", urlsplit(settings.PUBLIC_URL).scheme}):
        return False
    return validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)


class SameOrigin:
    def __init__(self, application: Any) -> None:
        self.application = application

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        # With a token, which no browser sends by itself, the cookies do not count.
        allowed = bearer_secret(headers.get(b"authorization", "")) is not None or is_own_origin(
            headers.get(b"origin", ""), headers.get(b"host", "")
        )
        application: Any = self.application if allowed else WebsocketDenier.as_asgi()
        await application(scope, receive, send)
