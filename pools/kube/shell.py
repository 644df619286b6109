"""A command in a container, over the `v4.channel.k8s.io` protocol: each frame starts with its channel."""

from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp
import orjson

from pools.kube.errors import Refused

PROTOCOL = "v4.channel.k8s.io"
STDIN, STDOUT, STDERR, STATUS, RESIZE = range(5)


class Shell:
    """Iterate for the output. `exit_code` stays None if the connection broke before the command ended."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self.exit_code: int | None = None

    async def write(self, data: bytes) -> None:
        await self._send(STDIN, data)

    async def end_input(self) -> None:
        """Do nothing: this protocol cannot."""

    async def resize(self, columns: int, rows: int) -> None:
        await self._send(RESIZE, orjson.dumps({"Width": columns, "Height": rows}))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for frame in self.frames():
            yield frame[1:]

    async def frames(self) -> AsyncIterator[bytes]:
        """Yield the output, each piece after one byte: STDOUT or STDERR."""
        async for frame in self._socket:
            if frame.type != aiohttp.WSMsgType.BINARY or len(frame.data) < 2:
                continue
            if frame.data[0] == STATUS:
                self.exit_code = _exit_code(orjson.loads(frame.data[1:]))
                return
            yield frame.data

    async def _send(self, channel: int, data: bytes) -> None:
        with suppress(ConnectionError):  # The reading side reports the end.
            await self._socket.send_bytes(bytes([channel]) + data)


def _exit_code(status: dict) -> int:
    if status["status"] == "Success":
        return 0
    for cause in status.get("details", {}).get("causes", []):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    raise Refused(status.get("code", 500), status.get("message", ""))
