"""The ASGI application for the hosts of ports. No request for one of them reaches the console's own."""

import asyncio
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qs, quote, urlencode

from channels.db import database_sync_to_async
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext as _

from accounts.web.sockets import CLOSE_FORBIDDEN, language_of, until_access_ends
from core.racing import first_of
from jobs.lifecycle.ports.endpoints import Endpoint, Unavailable, find_endpoint
from jobs.lifecycle.ports.http import PortClient
from jobs.web.ports import headers, hosts, sessions
from jobs.web.ports.errors import CutOff
from jobs.web.ports.hosts import PortName
from jobs.web.ports.relay import Exchange, relay_request, relay_socket

ENTRANCE = "/.trainshed/enter"
SHORT_SECONDS = 1  # Most requests end sooner, and are not worth watching.


class PortHosts:
    def __init__(self, console: Any) -> None:
        self.console = console
        self._client: PortClient | None = None

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        port = hosts.port_at(dict(scope["headers"]).get(b"host", b"").decode("latin-1"))
        if port is None:
            await self.console(scope, receive, send)
            return
        exchange = Exchange(scope, receive, send)
        with translation.override(language_of(scope)):
            if not exchange.path.startswith("/"):
                await _reply(exchange, HTTPStatus.BAD_REQUEST)
            elif headers.is_foreign(exchange.method, exchange.headers):
                await _reply(exchange, HTTPStatus.FORBIDDEN, _("Only this port's own pages may use it."))
            elif scope["path"] == ENTRANCE and exchange.method == "GET":
                await _enter(exchange, port)
            else:
                await self._serve(exchange, port)

    async def _serve(self, exchange: Exchange, port: PortName) -> None:
        cookie = headers.own_cookie(exchange.headers)
        find_visitor = database_sync_to_async(lambda: sessions.find_visitor(cookie, port))
        if (visitor := await find_visitor()) is None:
            refusal = _("Open this port from its job's page in the console.")
            await _turn_back(exchange, port, HTTPStatus.FORBIDDEN, refusal)
            return
        try:
            endpoint = await database_sync_to_async(find_endpoint)(visitor.job, port.rank, port.name)
        except Unavailable as problem:
            await _turn_back(exchange, port, HTTPStatus.SERVICE_UNAVAILABLE, str(problem))
            return

        async def allowed() -> bool:
            return await find_visitor() is not None

        async def watch_access() -> None:
            await asyncio.sleep(SHORT_SECONDS)
            await until_access_ends(visitor.user.pk, allowed)
            await _reply(exchange, HTTPStatus.FORBIDDEN)

        await first_of(self._relay(exchange, endpoint), watch_access())

    async def _relay(self, exchange: Exchange, endpoint: Endpoint) -> None:
        self._client = self._client or PortClient()
        try:
            await (relay_socket if exchange.is_socket else relay_request)(exchange, self._client, endpoint)
        except Unavailable as problem:
            await _reply(exchange, HTTPStatus.BAD_GATEWAY, str(problem))


def entrance(origin: str, ticket: str, path: str) -> str:
    return f"{origin}{ENTRANCE}?{urlencode({'ticket': ticket, 'next': path})}"


async def _enter(exchange: Exchange, port: PortName) -> None:
    query = {name: values[0] for name, values in parse_qs(exchange.path.partition("?")[2]).items()}
    cookie = await database_sync_to_async(sessions.redeem)(query.get("ticket", ""), port)
    if cookie is None:
        message = _("This link works only once. Open the port from its job's page in the console.")
        await _reply(exchange, HTTPStatus.FORBIDDEN, message)
        return
    # With one slash, and no backslash, it cannot name another host.
    path = "/" + quote(query.get("next", "").lstrip("/"), safe="/?&=%:;,+@")
    await _reply(exchange, HTTPStatus.SEE_OTHER, more=[("location", path), headers.set_cookie(cookie)])


async def _turn_back(exchange: Exchange, port: PortName, status: HTTPStatus, message: str) -> None:
    """Send a tab to the console, which lets it in again or says why not. Refuse any other request."""
    if not headers.is_navigation(exchange.method, exchange.headers):
        await _reply(exchange, status, message)
        return
    page = reverse(
        "jobs:port", args=[port.job_id, port.name], query={"rank": port.rank, "next": exchange.path}
    )
    await _reply(
        exchange, HTTPStatus.SEE_OTHER, more=[("location", hosts.console_origin(exchange.host) + page)]
    )


async def _reply(
    exchange: Exchange, status: HTTPStatus, text: str = "", more: headers.Headers | None = None
) -> None:
    """Answer in the instance's place."""
    if exchange.is_socket and not exchange.ended:
        await exchange.send("websocket.close", code=CLOSE_FORBIDDEN)
    elif not exchange.begun:
        own = [("content-type", "text/plain; charset=utf-8"), ("cache-control", "no-store"), *(more or [])]
        await exchange.send("http.response.start", status=status.value, headers=headers.encoded(own))
        await exchange.send("http.response.body", body=text.encode(), more_body=False)
    elif not exchange.ended:
        raise CutOff
