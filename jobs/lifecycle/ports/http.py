"""HTTP requests and WebSockets to an instance's port."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from django.utils.translation import gettext as _
from multidict import CIMultiDict
from yarl import URL

from jobs.lifecycle.ports.connections import Connection, connect
from jobs.lifecycle.ports.endpoints import Endpoint, NoAnswer, Unavailable
from jobs.planning.kinds.apps import CodeServer, Notebook, TensorBoard

# Shorter than any common server's. A node reports a closed connection only a second later.
KEEP_ALIVE_SECONDS = 1.5
MAX_HEADER_BYTES = 64 * 1024
MAX_MESSAGE_BYTES = 64 * 1024 * 1024
PROBE_SECONDS = 10
Headers = Iterable[tuple[str, str]]


@dataclass
class _Call:
    endpoint: Endpoint
    connection: Connection | None = None


_call: ContextVar[_Call] = ContextVar("call")  # aiohttp tells a connector nothing but the URL.


class _Connector(aiohttp.BaseConnector):
    async def _create_connection(self, *_arguments: Any, **_options: Any) -> ResponseHandler:
        call = _call.get()
        call.connection = await connect(call.endpoint)
        _transport, protocol = await self._loop.create_connection(self._factory, sock=call.connection.socket)
        return protocol


class PortClient:
    """Sends requests as they are given, but for an app's key. Every method raises `Unavailable`."""

    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=_Connector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            middlewares=[_refuse_redirected_upgrade],
        )

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def request(
        self,
        endpoint: Endpoint,
        method: str,
        path: str,
        headers: Headers = (),
        body: AsyncIterator[bytes] | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """`path` is percent-encoded, and includes the query."""
        url, sent = _with_key(endpoint, path, headers)
        with _calling(endpoint) as call:
            async with self._session.request(
                method, url, headers=sent, data=body, allow_redirects=False
            ) as response:
                yield response
                # Such a body ends with its connection, so it would look whole.
                unframed = not any(
                    name in response.headers for name in ("Content-Length", "Transfer-Encoding")
                )
                if unframed and call.connection and call.connection.problem:
                    raise call.connection.problem

    @asynccontextmanager
    async def websocket(
        self, endpoint: Endpoint, path: str, headers: Headers, protocols: list[str]
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        url, sent = _with_key(endpoint, path, headers)
        with _calling(endpoint):
            async with self._session.ws_connect(
                url, headers=sent, protocols=protocols, max_msg_size=MAX_MESSAGE_BYTES
            ) as socket:
                yield socket


async def fetch(endpoint: Endpoint, path: str, limit: int = 0) -> tuple[int, bytes]:
    """Return the status of one GET, and up to `limit` bytes of its body. Raises `Unavailable`."""
    client, body = PortClient(), bytearray()
    try:
        async with (
            asyncio.timeout(PROBE_SECONDS),
            client.request(endpoint, "GET", path, [("Host", "localhost")]) as response,
        ):
            while len(body) < limit and (chunk := await response.content.read(limit - len(body))):
                body += chunk
            return response.status, bytes(body)
    except TimeoutError:
        raise NoAnswer(endpoint.port) from None
    finally:
        await client.close()


def key_prefix(endpoint: Endpoint) -> str:
    """Return what every path must begin with."""
    return f"/{endpoint.key}" if endpoint.app == TensorBoard.name else ""


def _with_key(endpoint: Endpoint, path: str, headers: Headers) -> tuple[URL, CIMultiDict[str]]:
    """Add the job's key: where runtime/apps/start.sh has told an app to look, or else as a bearer token."""
    sent = CIMultiDict(list(headers))
    if endpoint.app == Notebook.name:
        sent["Authorization"] = f"token {endpoint.key}"
    elif endpoint.app == CodeServer.name:
        sent["Cookie"] = "; ".join([f"code-server-session={endpoint.key}", *sent.getall("Cookie", [])])
    elif endpoint.key and not key_prefix(endpoint):
        sent["Authorization"] = f"Bearer {endpoint.key}"
    return URL(f"http://{endpoint.name}{key_prefix(endpoint)}{path}", encoded=True), sent


@contextmanager
def _calling(endpoint: Endpoint) -> Iterator[_Call]:
    call = _Call(endpoint)
    token = _call.set(call)
    try:
        yield call
    except aiohttp.ClientError as error:
        broken = _("The program on port %(port)s closed the connection, or does not speak HTTP.")
        known = call.connection.problem if call.connection else None
        raise known or Unavailable(broken % {"port": endpoint.port}) from error
    finally:
        _call.reset(token)


async def _refuse_redirected_upgrade(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would follow it, and keep the connection under the name of another instance."""
    response = await send(request)
    if "Upgrade" in request.headers and 300 <= response.status < 400:
        response.close()
        raise aiohttp.ClientConnectionError("The upgrade was redirected.")
    return response
