"""Opens the console's WebSockets."""

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from trainshed.api import Api
from trainshed.errors import ConsoleUnreachable, TrainshedError

CHUNK = 64 * 1024


def open_socket(api: Api, path: str) -> ClientConnection:
    try:
        return connect(
            f"ws{api.url.removeprefix('http')}/ws/{path}",
            additional_headers=api.headers,
            proxy=api.may_use_proxy or None,
            compression=None,
            ping_interval=None,
            max_size=None,
            close_timeout=2,
        )
    except (OSError, WebSocketException) as error:
        if isinstance(error, InvalidStatus) and error.response.status_code == 403:
            raise TrainshedError("Only a job's owner and its workspace's admins may enter it.") from None
        raise ConsoleUnreachable(f"Cannot open a WebSocket to {api.url}: {error}") from error
