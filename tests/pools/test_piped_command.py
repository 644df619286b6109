from types import SimpleNamespace

import aiohttp
import pytest

from pools.kube.piped import PipedCommand

MARK, SUCCESS = b"\x1fmark", b'\x03{"status": "Success"}'


class Socket:
    def __init__(self, *frames):
        self.frames, self.sent = frames, []

    async def __aiter__(self):
        for data in self.frames:
            yield SimpleNamespace(type=aiohttp.WSMsgType.BINARY, data=data)

    async def send_bytes(self, data):
        self.sent.append(data)


@pytest.mark.parametrize("cut", range(1, 12))
async def test_the_mark_ends_the_input_and_is_taken_out_wherever_a_frame_ends(cut):
    errors = b"a\x1fma\x1f" + MARK + b"late"
    socket = Socket(b"\x02" + errors[:cut], b"\x02" + errors[cut:], SUCCESS)
    command = PipedCommand(socket, MARK)
    assert b"".join([data async for data in command]) == b"a\x1fma\x1flate"
    await command.write(b"too late")
    assert (socket.sent, command.exit_code) == ([b"\xff\x00"], 0)


async def test_a_success_without_the_mark_is_a_broken_connection():
    command = PipedCommand(Socket(b"\x01half", SUCCESS), MARK)
    assert [data async for data in command] == [b"half"]
    assert command.exit_code is None
