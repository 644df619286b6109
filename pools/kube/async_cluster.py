import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any, Self

import aiohttp
from django.utils.translation import gettext as _

from pools.kube import errors, paths
from pools.kube.credentials import Credentials
from pools.kube.paths import Selector
from pools.kube.shell import Shell
from pools.kube.transport import Transport

if TYPE_CHECKING:
    from pools.models import Pool

WATCH_SECONDS = 20
PAGE_SIZE = 500
MAX_OUTPUT_BYTES = 1024 * 1024


class AsyncCluster:
    """Streams from a pool's namespace. Use it with `async with`, or call `close`.

    Every method raises `Unreachable` or `Refused`; trying again is the caller's choice.
    """

    def __init__(self, pool: "Pool", timeout: float = 15) -> None:
        self.namespace = pool.namespace
        self.timeout = timeout
        self._credentials = Credentials.of(pool)
        self._transport: Transport | None = None
        self._host = pool.server

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()
            self._transport = None

    async def get(self, api_version: str, kind: str, name: str) -> dict | None:
        try:
            return await self.read(paths.resource(api_version, kind, self.namespace, name))
        except errors.Refused as refusal:
            if refusal.status == 404:
                return None
            raise

    async def read(self, path: str) -> dict:
        chunks = [chunk async for chunk in self._stream(path, silence=self.timeout)]
        return errors.decode(b"".join(chunks))

    async def watch(
        self,
        api_version: str,
        kind: str,
        labels: Selector = None,
        fields: Selector = None,
        *,
        all_namespaces: bool = False,
    ) -> AsyncGenerator[tuple[str, Any]]:
        """Yield ("SYNC", every object), then ("ADDED" | "MODIFIED" | "DELETED", object), without end.

        When the server has forgotten our place, another SYNC follows.
        """
        path = paths.resource(api_version, kind, None if all_namespaces else self.namespace)
        query = paths.selectors(labels, fields)
        version: str | None = None
        while True:
            if version is None:
                items, version = await self._list(path, query)
                yield "SYNC", items
                del items  # A whole cluster's pods should not stay in memory.
            async with aclosing(self._events(path, query, version)) as events:
                async for change, item in events:
                    if change == "ERROR":
                        if item.get("code") != 410:
                            raise errors.Unreachable(item.get("message", ""))
                        version = None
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
        """Chunks of timestamped lines, from the whole second of `since` (RFC 3339) on.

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
        return self._stream(path, silence=silence if follow else silence or self.timeout)

    @asynccontextmanager
    async def shell(
        self, pod: str, container: str, argv: Sequence[str], *, tty: bool = True
    ) -> AsyncIterator[Shell]:
        path = paths.command(self.namespace, pod, container, argv, tty=tty)
        with self._translated():
            async with asyncio.timeout(self.timeout):
                transport, sent = await self._prepare()
                socket = await transport.websocket(self._host + path, sent)
        async with socket:
            yield Shell(socket)

    async def run(self, pod: str, container: str, argv: Sequence[str]) -> tuple[int, str]:
        """Run a short command in a container: its exit code and the start of its output."""
        output = bytearray()
        with self._translated():
            async with asyncio.timeout(self.timeout), self.shell(pod, container, argv, tty=False) as shell:
                async for chunk in shell:
                    output += chunk[: MAX_OUTPUT_BYTES - len(output)]
        if shell.exit_code is None:
            raise errors.Unreachable(_("The connection broke before the command ended."))
        return shell.exit_code, output.decode(errors="replace")

    async def _list(self, path: str, query: dict) -> tuple[list[dict], str]:
        items: list[dict] = []
        page: dict[str, Any] = {"limit": PAGE_SIZE}
        while True:
            reply = await self.read(paths.with_query(path, **query, **page))
            items += reply["items"] or []
            page["continue"] = reply["metadata"].get("continue")
            if not page["continue"]:
                return items, reply["metadata"]["resourceVersion"]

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
        async with aclosing(self._stream(path, silence=WATCH_SECONDS + self.timeout)) as chunks:
            async for chunk in chunks:
                *lines, pending = (pending + chunk).split(b"\n")
                for line in lines:
                    event = errors.decode(line)
                    yield event["type"], event["object"]

    async def _stream(self, path: str, silence: float | None) -> AsyncGenerator[bytes]:
        limits = aiohttp.ClientTimeout(total=None, sock_connect=self.timeout, sock_read=silence)
        with self._translated():
            async with asyncio.timeout(self.timeout):
                transport, sent = await self._prepare()
                reply = await transport.request("GET", self._host + path, sent, _request_timeout=limits)
            async with reply.response as response:
                async for chunk in response.content.iter_any():
                    yield chunk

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
