"""One TCP connection to a pod's loopback, over `v4.channel.k8s.io`: each frame starts with its channel."""

from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp

from core.languages import gettext as _
from pools.kube.errors import Refused, Unreachable

DATA, ERRORS = range(2)
PORT_BYTES = 2  # Each channel begins with the port's number.


class PortForward:
    """Iterate for what the pod sends. If the node could not connect, that raises `Refused` with 502."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def write(self, data: bytes) -> None:
        with suppress(ConnectionError):  # The reading side reports the end.
            await self._socket.send_bytes(bytes([DATA]) + data)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        begun = set()
        while (frame := await self._socket.receive()).type == aiohttp.WSMsgType.BINARY:
            if len(frame.data) < 2:
                continue
            channel = frame.data[0]
            data = frame.data[1 if channel in begun else 1 + PORT_BYTES :]
            begun.add(channel)
            if data and channel == ERRORS:
                raise Refused(502, data.decode(errors="replace"))
            if data:
                yield data
        # The socket's own `close_code` is 1006 also when the node hung up before its close was answered.
        if (frame.type, frame.data) != (aiohttp.WSMsgType.CLOSE, aiohttp.WSCloseCode.OK):
            raise Unreachable(_("The connection to the cluster broke."))
