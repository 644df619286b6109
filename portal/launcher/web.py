import errno
import logging
import socket

import click
import uvicorn

from jobs.logs.export import LogRemoved
from jobs.web.ports.errors import CutOff

MAX_SOCKET_MESSAGE = 16 * 1024 * 1024  # For jobs' pages. The console's own sockets take less.


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise click.ClickException(f"Port {port} is in use. Choose another with --port.") from error
        raise click.ClickException(f"Cannot listen on port {port}: {error.strerror}") from error


def run_web(listener: socket.socket) -> None:
    config = uvicorn.Config(
        "portal.asgi:application",
        lifespan="off",
        # When a cluster closes a TLS connection, uvloop drops what a slow reader has not read yet.
        loop="asyncio",
        log_config=None,
        server_header=False,
        ws_max_size=MAX_SOCKET_MESSAGE,
        timeout_graceful_shutdown=2,  # Log downloads and long polls would hold a stop for ever.
    )
    logging.getLogger("uvicorn.error").addFilter(_is_a_fault)
    uvicorn.Server(config).run([listener])


def _is_a_fault(record: logging.LogRecord) -> bool:
    """Return False for a reply that was cut off on purpose: by a shutdown, or because its source is gone."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, LogRemoved | CutOff) or "graceful shutdown" in str(record.msg))
