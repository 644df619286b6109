"""A command in a container whose input can be ended, over `v5.channel.k8s.io` (Kubernetes 1.30).

If a command ends while input is on its way, containerd waits for ever, or resets the connection, which the
API server reports as success. So a shell marks the command's end on stderr, and discards input until we end
that.
"""

import secrets
from collections.abc import AsyncIterator, Sequence

import aiohttp

from pools.kube.shell import STDERR, STDIN, Shell

PROTOCOL = "v5.channel.k8s.io"
CLOSE = 255
MARK_THE_END = """
mark=$1; shift
exec 3>&2 2>/dev/null
(exec "$@" 2>&3 3>&-)
code=$?
printf '\\037%s' "$mark" >&3
cat >/dev/null
exit $code
"""


def marking_its_end(argv: Sequence[str]) -> tuple[list[str], bytes]:
    """Return the command to run, and the mark."""
    word = secrets.token_hex(16)
    return ["/bin/sh", "-c", MARK_THE_END, "sh", word, *argv], b"\x1f" + word.encode()


class PipedCommand(Shell):
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, mark: bytes) -> None:
        super().__init__(socket)
        self._mark, self._input_ended = mark, False

    async def write(self, data: bytes) -> None:
        if not self._input_ended:
            await super().write(data)

    async def end_input(self) -> None:
        if not self._input_ended:
            self._input_ended = True
            await self._send(CLOSE, bytes([STDIN]))

    async def frames(self) -> AsyncIterator[bytes]:
        held, marked = b"", False
        async for frame in super().frames():
            if frame[0] != STDERR or marked:
                yield frame
                continue
            before, found, after = (held + frame[1:]).partition(self._mark)
            start = before.rfind(self._mark[:1])
            is_torn = not found and start >= 0 and self._mark.startswith(before[start:])
            text, held = (before[:start], before[start:]) if is_torn else (before + after, b"")
            if found:
                marked = True
                await self.end_input()
            if text:
                yield bytes([STDERR]) + text
        if self.exit_code == 0 and not marked:
            self.exit_code = None
