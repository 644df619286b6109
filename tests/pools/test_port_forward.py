"""How a forwarded connection ends, when the node has hung up before the console has read everything."""

import asyncio

import aiohttp
import pytest
from websockets.asyncio.server import serve

from pools.kube import PortForward, Unreachable

CLOSE = b"\x88\x02"  # RFC 6455. The code follows.


async def read_late(last_bytes, received):
    async def node(connection):
        await connection.send(b"\x00\x90\x1f")
        await connection.send(b"\x00reply")
        connection.transport.write(last_bytes)
        connection.transport.close()

    async with serve(node, "127.0.0.1", 0) as server, aiohttp.ClientSession() as session:
        socket = await session.ws_connect(f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        while socket.get_extra_info("socket"):
            await asyncio.sleep(0.01)
        async for data in PortForward(socket):
            received.append(data)


async def test_a_normal_close_is_no_failure_though_it_cannot_be_answered():
    received = []
    await read_late(CLOSE + (1000).to_bytes(2), received)
    assert received == [b"reply"]


@pytest.mark.parametrize("last_bytes", [b"", CLOSE + (1011).to_bytes(2)])
async def test_any_other_end_is_a_broken_connection(last_bytes):
    received = []
    with pytest.raises(Unreachable, match="broke"):
        await read_late(last_bytes, received)
    assert received == [b"reply"]
