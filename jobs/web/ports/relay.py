"""Carries one HTTP request or one WebSocket between a browser and an instance. Nothing is buffered."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp

from core.racing import first_of
from jobs.lifecycle.ports.endpoints import Endpoint
from jobs.lifecycle.ports.http import PortClient, key_prefix
from jobs.web.ports import headers, use

GOING_AWAY = 1001
UNSENDABLE_CODES = (0, 1004, 1005, 1006, 1015)


@dataclass
class Exchange:
    """An ASGI call. It knows how far its reply has come."""

    scope: dict[str, Any]
    receive: Any
    _send: Any
    begun: bool = False
    ended: bool = False

    def __post_init__(self) -> None:
        # aiohttp writes headers as UTF-8.
        self.headers = headers.decoded(self.scope["headers"], "utf-8")
        self.host = headers.value_of(self.headers, "host")
        self.is_socket = self.scope["type"] == "websocket"
        self.method = self.scope.get("method", "")
        path, query = self.scope["raw_path"], self.scope["query_string"]
        self.path = (path + b"?" + query if query else path).decode("latin-1")

    async def send(self, kind: str, **fields: Any) -> None:
        self.begun = True
        self.ended |= kind == "websocket.close" or fields.get("more_body") is False
        with suppress(OSError):  # The browser has gone, which `receive` reports.
            await self._send({"type": kind, **fields})


async def relay_request(exchange: Exchange, client: PortClient, endpoint: Endpoint) -> None:
    parts: asyncio.Queue[dict[str, Any]] = asyncio.Queue(1)

    async def read_until_hang_up() -> None:
        while (message := await exchange.receive())["type"] == "http.request":
            await parts.put(message)

    async def body() -> AsyncIterator[bytes]:
        more = True
        while more:
            message = await parts.get()
            more = message.get("more_body", False)
            yield message.get("body", b"")

    async def answer() -> None:
        length = headers.value_of(exchange.headers, "content-length")
        has_body = length not in ("", "0") or headers.value_of(exchange.headers, "transfer-encoding")
        sent = headers.to_instance(exchange.headers)
        async with client.request(
            endpoint, exchange.method, exchange.path, sent, body() if has_body else None
        ) as response:
            given = headers.decoded(response.raw_headers, "latin-1")
            passed = headers.to_browser(given, endpoint.port, key_prefix(endpoint))
            await exchange.send(
                "http.response.start", status=response.status, headers=headers.encoded(passed)
            )
            async for chunk in response.content.iter_any():
                await exchange.send("http.response.body", body=chunk, more_body=True)
        await exchange.send("http.response.body", more_body=False)

    if use.is_use(endpoint.app, exchange.method, exchange.path, exchange.headers):
        await use.note(endpoint.kind, endpoint.target)
    await first_of(read_until_hang_up(), answer())


async def relay_socket(exchange: Exchange, client: PortClient, endpoint: Endpoint) -> None:
    async def to_instance() -> None:
        while (message := await exchange.receive())["type"] != "websocket.disconnect":
            with suppress(ConnectionError):  # The reading side reports the end.
                if message.get("bytes") is not None:
                    await socket.send_bytes(message["bytes"])
                elif message.get("text") is not None:
                    await socket.send_str(message["text"])
            await use.note(endpoint.kind, endpoint.target)
        exchange.ended = True
        await socket.close(code=_sendable(message.get("code")))

    async def to_browser() -> None:
        while (frame := await socket.receive()).type in (aiohttp.WSMsgType.BINARY, aiohttp.WSMsgType.TEXT):
            field = "bytes" if frame.type == aiohttp.WSMsgType.BINARY else "text"
            await exchange.send("websocket.send", **{field: frame.data})
        if not exchange.ended:
            code, reason = (frame.data, frame.extra) if frame.type == aiohttp.WSMsgType.CLOSE else (None, "")
            await exchange.send("websocket.close", code=_sendable(code), reason=reason or "")
        else:
            await asyncio.Future()  # The other task is still closing.

    sent, protocols = headers.to_instance(exchange.headers), exchange.scope.get("subprotocols", [])
    async with client.websocket(endpoint, exchange.path, sent, protocols) as socket:
        await exchange.send("websocket.accept", subprotocol=socket.protocol)
        await first_of(to_instance(), to_browser())


def _sendable(code: int | None) -> int:
    return GOING_AWAY if code is None or code in UNSENDABLE_CODES else code
