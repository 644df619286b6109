import errno
import logging
import socket

import click
import uvicorn

MAX_SOCKET_MESSAGE = 1024 * 1024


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
        log_config=None,
        server_header=False,
        ws_max_size=MAX_SOCKET_MESSAGE,
        timeout_graceful_shutdown=2,  # Log downloads and long polls would hold a stop for ever.
    )
    # To cut them off is no error.
    logging.getLogger("uvicorn.error").addFilter(lambda record: "graceful shutdown" not in str(record.msg))
    uvicorn.Server(config).run([listener])
