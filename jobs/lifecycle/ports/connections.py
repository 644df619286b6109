"""A TCP connection to an instance's port: direct on this machine, and through port-forward in a cluster."""

import asyncio
import socket
from contextlib import AsyncExitStack, ExitStack, closing, suppress
from dataclasses import dataclass
from http import HTTPStatus

from django.utils.translation import gettext as _

from core.racing import first_of
from jobs.lifecycle.ports.endpoints import Endpoint, Forbidden, NotListening, Unavailable
from jobs.lifecycle.ports.listeners import own_address
from pools.kube import AsyncKubeClient, ClusterError, PortForward, Refused

READ_BYTES = 64 * 1024

_relays: set[asyncio.Task[None]] = set()  # The loop refers to a task only weakly.


@dataclass
class Connection:
    """Closing the socket ends it. A node says only later that it could not connect, which sets `problem`."""

    socket: socket.socket
    problem: Unavailable | None = None


async def connect(endpoint: Endpoint) -> Connection:
    """Raises `Unavailable`."""
    try:
        address = await own_address(endpoint) if endpoint.shares_network else ""
        return await (_direct(endpoint, address) if endpoint.target.pool.local else _forwarded(endpoint))
    except ClusterError as error:
        raise _explained(error, endpoint) from error


async def _direct(endpoint: Endpoint, address: str) -> Connection:
    with ExitStack() as stack:
        ours = stack.enter_context(socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET))
        ours.setblocking(False)
        try:
            await asyncio.get_running_loop().sock_connect(ours, (address, endpoint.port))
        except OSError as error:
            raise NotListening(endpoint.port) from error
        stack.pop_all()
    return Connection(ours)


async def _forwarded(endpoint: Endpoint) -> Connection:
    """Return one end of a socket pair, so that any client library can use it. A task serves the other."""
    target = endpoint.target
    async with AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(AsyncKubeClient(target.pool, namespace=target.namespace))
        forward = await stack.enter_async_context(cluster.port_forward(target.instance.name, endpoint.port))
        near, far = socket.socketpair()
        near.setblocking(False)
        connection = Connection(near)
        relay = asyncio.create_task(_relay(far, forward, connection, endpoint, stack.pop_all()))
    _relays.add(relay)
    relay.add_done_callback(_relays.discard)
    return connection


async def _relay(
    far: socket.socket,
    forward: PortForward,
    connection: Connection,
    endpoint: Endpoint,
    stack: AsyncExitStack,
) -> None:
    async def to_pod() -> None:
        with suppress(OSError):
            while data := await reader.read(READ_BYTES):
                await forward.write(data)

    async def from_pod() -> None:
        try:
            async for data in forward:
                if writer.is_closing():
                    return
                writer.write(data)
                await writer.drain()
        except ClusterError as error:
            connection.problem = _explained(error, endpoint)
        except OSError:
            pass

    async with stack:
        reader, writer = await asyncio.open_connection(sock=far)
        with closing(writer):
            await first_of(to_pod(), from_pod())


def _explained(error: ClusterError, endpoint: Endpoint) -> Unavailable:
    status = error.status if isinstance(error, Refused) else None
    if status == HTTPStatus.FORBIDDEN:
        message = _(
            "The cluster does not let pool %(pool)s forward ports. "
            "A site admin must apply the pool's RBAC manifest again."
        )
        return Forbidden(message % {"pool": endpoint.target.pool.name})
    if status == HTTPStatus.BAD_GATEWAY and "connection refused" in error.message.lower():
        return NotListening(endpoint.port)
    return Unavailable(_("The instance cannot be reached: %(reason)s") % {"reason": error.message})
