"""Opens the console's WebSockets."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from trainshed.api import Api
from trainshed.errors import ConsoleUnreachable, TrainshedError

CHUNK = 64 * 1024


@contextmanager
def open_socket(api: Api, path: str) -> Iterator[ClientConnection]:
    options: dict[str, Any] = {
        "compression": None,
        "ping_interval": None,
        "max_size": None,
        "close_timeout": 2,
    }
    url, proxy = f"ws{api.url.removeprefix('http')}/ws/{path}", api.may_use_proxy or None
    with ExitStack() as stack:
        try:
            socket = stack.enter_context(connect(url, additional_headers=api.headers, proxy=proxy, **options))
        except (OSError, WebSocketException) as error:
            if isinstance(error, InvalidStatus) and error.response.status_code == 403:
                raise TrainshedError("Only a job's owner and its workspace's admins may enter it.") from None
            raise ConsoleUnreachable(f"Cannot open a WebSocket to {api.url}: {error}") from error
        yield socket
