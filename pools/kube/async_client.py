import asyncio
import math
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, Self, TypeVar

import aiohttp

from core.languages import gettext as _
from pools.kube import errors, paths, piped
from pools.kube.backoff import Backoff
from pools.kube.credentials import Credentials
from pools.kube.paging import Pager
from pools.kube.paths import Selector
from pools.kube.port_forward import PortForward
from pools.kube.shell import PROTOCOL, Shell
from pools.kube.transport import Transport

if TYPE_CHECKING:
    from pools.models import Pool

Result = TypeVar("Result")

WATCH_SECONDS = 20
OPENING_AT_ONCE, TURN_SECONDS = 32, 1
HEARTBEAT_SECONDS = 30
MAX_OUTPUT_BYTES = 2 * 1024 * 1024
FRAME_BYTES = 32 * 1024


class AsyncKubeClient:
    """Streams from a namespace, by default the pool's. Use it with `async with`, or call `close`.

    Every method raises `Unreachable` or `Refused`; trying again is the caller's choice. Only after a 429 does
    it ask again itself, for `timeout` seconds, and then raises `Throttled`. A watch asks until it is let in.
    """

    def __init__(self, pool: "Pool", timeout: float = 15, *, namespace: str = "") -> None:
        self.namespace = namespace or pool.namespace
        self.timeout = timeout
        self._credentials = Credentials.of(pool)
        self._transport: Transport | None = None
        self._host = pool.server
        self._turns = asyncio.Semaphore(OPENING_AT_ONCE)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()
            self._transport = None

    @property
    def is_crowded(self) -> bool:
        """Whether a new request would have to wait for its turn."""
        return self._turns.locked()

    async def get(self, api_version: str, kind: str, name: str) -> dict | None:
        try:
            return await self.read(paths.resource(api_version, kind, self.namespace, name))
        except errors.Refused as refusal:
            if refusal.status == 404:
                return None
            raise

    async def read(self, path: str) -> dict:
        return await self._read(path, Backoff(self.timeout))

    async def watch(
        self,
        api_version: str,
        kind: str,
        labels: Selector = None,
        fields: Selector = None,
        *,
        all_namespaces: bool = False,
        reduce: Callable[[dict], Any] | None = None,
    ) -> AsyncGenerator[tuple[str, Any]]:
        """Yield ("SYNC", every object), then ("ADDED" | "MODIFIED" | "DELETED", object), without end.

        When the server has forgotten our place, another SYNC follows. In a SYNC, each object is replaced
        with what `reduce` makes of it as its page arrives: ten thousand whole pods take 500 MB.
        """
        path = paths.resource(api_version, kind, None if all_namespaces else self.namespace)
        query = paths.selectors(labels, fields)
        version: str | None = None
        while True:
            if version is None:
                items, version = await self._list(Pager(path, query, reduce))
                yield "SYNC", items
                del items  # A whole cluster's pods should not stay in memory.
            async with aclosing(self._events(path, query, version)) as events:
                async for change, item in events:
                    if change == "ERROR":
                        if item.get("code") == HTTPStatus.GONE:
                            version = None
                        elif item.get("code") == HTTPStatus.TOO_MANY_REQUESTS:
                            asked = str(item.get("details", {}).get("retryAfterSeconds"))
                            await asyncio.sleep(errors.Throttled(asked).retry_after)
                        else:
                            raise errors.Unreachable(item.get("message", ""))
                        break
                    version = item["metadata"]["resourceVersion"]
                    if change != "BOOKMARK":
                        yield change, item

    def follow_log(
        self,
        pod: str,
        container: str,
        since: str | None = None,
        *,
        follow: bool = True,
        silence: float | None = None,
    ) -> AsyncGenerator[bytes]:
        """Yield chunks of timestamped lines, from the whole second of `since` (RFC 3339) on.

        It ends when the container stops or its log rotates, and is `Unreachable` after `silence` seconds
        without a byte.
        """
        path = paths.with_query(
            paths.resource("v1", "Pod", self.namespace, pod) + "/log",
            container=container,
            timestamps="true",
            follow="true" if follow else None,
            sinceTime=since,
        )
        return self._stream(path, silence if follow else silence or self.timeout)

    @asynccontextmanager
    async def shell(
        self, pod: str, container: str, argv: Sequence[str], *, tty: bool = True, stdin: bool = False
    ) -> AsyncIterator[Shell]:
        path = paths.command(self.namespace, pod, container, argv, tty=tty, stdin=stdin)
        async with await _retrying(partial(self._websocket, path), Backoff(self.timeout)) as socket:
            yield Shell(socket)

    @asynccontextmanager
    async def command(
        self, pod: str, container: str, argv: Sequence[str], stdin: bool
    ) -> AsyncIterator[Shell]:
        """Like `shell` without a terminal, for input and output of any size, and input that can be ended."""
        marking, mark = piped.marking_its_end(argv)
        path = paths.command(
            self.namespace, pod, container, marking if stdin else argv, tty=False, stdin=stdin
        )
        try:
            async with self._patient_websocket(path, piped.PROTOCOL if stdin else PROTOCOL) as socket:
                yield piped.PipedCommand(socket, mark) if stdin else Shell(socket)
        except errors.Refused as refusal:
            # A handshake that finds no common protocol is refused without a word.
            if stdin and refusal.status in (400, 403) and "forbidden:" not in refusal.message:
                message = _(
                    "Input for a command needs Kubernetes 1.30 or later. The cluster says: %(reason)s"
                )
                raise errors.Refused(refusal.status, message % {"reason": refusal.message}) from refusal
            raise

    @asynccontextmanager
    async def port_forward(self, pod: str, port: int) -> AsyncIterator[PortForward]:
        path = paths.with_query(paths.resource("v1", "Pod", self.namespace, pod) + "/portforward", ports=port)
        async with self._patient_websocket(path, PROTOCOL) as socket:
            yield PortForward(socket)

    async def run(self, pod: str, container: str, argv: Sequence[str], stdin: bytes = b"") -> tuple[int, str]:
        """Run a short command in a container: its exit code and the start of its output.

        The command must know how much input to read, for the protocol cannot end it.
        """
        output = bytearray()
        with self._translated():
            async with (
                asyncio.timeout(self.timeout),
                self.shell(pod, container, argv, tty=False, stdin=bool(stdin)) as shell,
            ):
                for start in range(0, len(stdin), FRAME_BYTES):
                    await shell.write(stdin[start : start + FRAME_BYTES])
                async for chunk in shell:
                    output += chunk[: MAX_OUTPUT_BYTES - len(output)]
        if shell.exit_code is None:
            raise errors.Unreachable(_("The connection broke before the command ended."))
        return shell.exit_code, output.decode(errors="replace")

    async def _read(self, path: str, backoff: Backoff) -> dict:
        stream = self._stream(paths.with_timeout(path, self.timeout), self.timeout, backoff)
        return errors.decode(b"".join([chunk async for chunk in stream]))

    async def _list(self, pager: Pager) -> tuple[list[dict], str]:
        while pager.path:
            try:
                pager.add(await self._read(pager.path, Backoff(math.inf)))
            except errors.Refused as refusal:
                pager.recover(refusal)
        if not pager.version:
            raise errors.Unreachable(_("The address answers, but not as a Kubernetes API server."))
        return pager.items, pager.version

    async def _events(self, path: str, query: dict, version: str) -> AsyncGenerator[tuple[str, dict]]:
        path = paths.with_query(
            path,
            **query,
            watch="true",
            allowWatchBookmarks="true",
            resourceVersion=version,
            timeoutSeconds=WATCH_SECONDS,
        )
        pending = b""
        # The server ends each watch on time, so a longer silence means that the connection is dead.
        # It may also hold a watch in its queue for 15 s. Giving up would cost it a whole new list.
        silence = WATCH_SECONDS + self.timeout
        async with aclosing(self._stream(path, silence, Backoff(math.inf), timeout=silence)) as chunks:
            async for chunk in chunks:
                *lines, pending = (pending + chunk).split(b"\n")
                for line in lines:
                    event = errors.decode(line)
                    yield event["type"], event["object"]

    async def _stream(
        self, path: str, silence: float | None, backoff: Backoff | None = None, timeout: float | None = None
    ) -> AsyncGenerator[bytes]:
        """Yield a reply's body. `timeout` is for its headers, and `silence` for each chunk."""
        send = partial(self._send, path, silence, timeout or self.timeout)
        with self._translated():
            async with await _retrying(send, backoff or Backoff(self.timeout)) as response:
                async for chunk in response.content.iter_any():
                    yield chunk

    async def _send(self, path: str, silence: float | None, timeout: float) -> aiohttp.ClientResponse:
        limits = aiohttp.ClientTimeout(total=None, sock_connect=self.timeout, sock_read=silence)
        async with self._turn(), asyncio.timeout(timeout):
            transport, sent = await self._prepare()
            return await transport.get(self._host + path, sent, limits)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Open few connections at a time. Thousands of handshakes at once would all time out together.

        A turn is short, so that requests to a node that does not answer hold up no others.
        """
        await self._turns.acquire()
        loop = asyncio.get_running_loop()
        over = loop.create_future()
        over.add_done_callback(lambda _over: self._turns.release())
        timer = loop.call_later(TURN_SECONDS, over.cancel)
        try:
            yield
        finally:
            timer.cancel()
            over.cancel()

    @asynccontextmanager
    async def _patient_websocket(
        self, path: str, protocol: str
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        """Its pings keep proxies from closing it, and need no answer: that may wait behind unread data."""

        async def ping() -> None:
            with suppress(ConnectionError):
                while True:
                    await asyncio.sleep(HEARTBEAT_SECONDS)
                    await socket.ping()

        async with await _retrying(
            partial(self._websocket, path, protocol, None), Backoff(self.timeout)
        ) as socket:
            pings = asyncio.create_task(ping())
            try:
                yield socket
            finally:
                pings.cancel()

    async def _websocket(
        self, path: str, protocol: str = PROTOCOL, heartbeat: float | None = HEARTBEAT_SECONDS
    ) -> aiohttp.ClientWebSocketResponse:
        with self._translated():
            async with asyncio.timeout(self.timeout):
                transport, sent = await self._prepare()
                return await transport.websocket(self._host + path, sent, [protocol], heartbeat)

    async def _prepare(self) -> tuple[Transport, dict[str, str]]:
        pending = self._credentials.begin()
        session = pending.result() if pending.done() else await asyncio.wrap_future(pending)
        if self._transport is None:
            self._host, self._transport = session.host, Transport(session)
        return self._transport, session.headers

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError) as error:
            raise errors.from_transport(error, self._host) from error


async def _retrying(send: Callable[[], Awaitable[Result]], backoff: Backoff) -> Result:
    while True:
        try:
            return await send()
        except errors.Throttled as error:
            await asyncio.sleep(backoff.pause_after(error))
