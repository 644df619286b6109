"""A shell in a container that runs one command after another, for callers that block."""

import asyncio
import secrets
import threading
import weakref
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack
from functools import cache
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from pools.kube import AsyncKubeClient, Shell, Unreachable
from pools.kube.async_client import FRAME_BYTES

Result = TypeVar("Result")

SILENCE_SECONDS = 60
BATCH_BYTES = 512 * 1024  # Handing each frame to another thread would cost more than receiving it.


class CommandFailed(Exception):
    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code


class ContainerShell:
    """Raises `ClusterError`.

    The shell outlives its commands, since a container runtime may drop what an ended process has printed.
    """

    def __init__(self, cluster: AsyncKubeClient, pod: str, container: str, prefix: Sequence[str]) -> None:
        self.is_ready = True  # No output is left unread.
        self._marker = secrets.token_hex(16).encode()  # Ends a command's output, with its exit code.
        self._stack = AsyncExitStack()
        # A download that its client abandons is only dropped, never closed.
        self.close = weakref.finalize(self, _close_later, self._stack)
        self.close.atexit = False
        self._shell = _wait(self._open(cluster, pod, container, [*prefix, "/bin/sh", "-s"]))
        self._frames = aiter(self._shell)

    def define(self, functions: str) -> None:
        _wait(self._send(functions.encode()))

    def run(self, command: bytes) -> Iterator[bytes]:
        """Yield a command's output. Raises `CommandFailed` after it."""
        self.is_ready, held = False, b""
        _wait(self._send(b"(%s) </dev/null; printf '%s%%03d' $?\n" % (command, self._marker)))
        ending = len(self._marker) + 3
        while not self._is_ended(held):
            if len(held) > ending:
                yield held[:-ending]
            held = _wait(self._receive(held[-ending:]))
        self.is_ready = True
        if len(held) > ending:
            yield held[:-ending]
        if held[-3:] != b"000":
            raise CommandFailed(int(held[-3:]) if held[-3:].isdigit() else 1)

    def _is_ended(self, output: bytes) -> bool:
        return output[-len(self._marker) - 3 : -3] == self._marker

    async def _open(self, cluster: AsyncKubeClient, pod: str, container: str, argv: list[str]) -> Shell:
        await self._stack.enter_async_context(cluster)
        return await self._stack.enter_async_context(
            cluster.shell(pod, container, argv, tty=False, stdin=True)
        )

    async def _send(self, text: bytes) -> None:
        async with asyncio.timeout(SILENCE_SECONDS):
            for start in range(0, len(text), FRAME_BYTES):
                await self._shell.write(text[start : start + FRAME_BYTES])

    async def _receive(self, held: bytes) -> bytes:
        output = bytearray(held)
        async with asyncio.timeout(SILENCE_SECONDS):
            async for frame in self._frames:
                output += frame
                if len(output) >= BATCH_BYTES or self._is_ended(bytes(output[-64:])):
                    return bytes(output)
        raise ConnectionError


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="container-shells", daemon=True).start()
    return loop


_starting = threading.Lock()


def _wait(work: Coroutine[Any, Any, Result]) -> Result:
    with _starting:
        loop = _loop()
    try:
        return asyncio.run_coroutine_threadsafe(work, loop).result()
    except TimeoutError as failure:
        raise Unreachable(_("The container did not answer in time.")) from failure
    except ConnectionError as failure:
        raise Unreachable(_("The connection broke before the command ended.")) from failure


def _close_later(stack: AsyncExitStack) -> None:
    asyncio.run_coroutine_threadsafe(stack.aclose(), _loop())
