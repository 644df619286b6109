"""`trainshed up`: the whole console on one machine."""

import fcntl
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import click
from django.conf import settings

from portal import paths
from portal.health import redis_answers
from portal.launcher.installation import prepare
from portal.launcher.private_redis import redis_command
from portal.launcher.supervisor import Child, Supervisor


@contextmanager
def _only_console() -> Iterator[None]:
    with (settings.DATA_DIR / "up.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise click.ClickException(f"A console is already running on {settings.DATA_DIR}.") from None
        yield


def _serve(*arguments: str) -> list[str]:
    # -P: a folder named `jobs` where the user stands must not be imported instead of ours.
    return [sys.executable, "-P", "-m", "portal", "serve", *arguments]


def _takes_jobs(address: str) -> bool:
    try:
        with closing(HTTPConnection(urlsplit(address).netloc, timeout=2)) as web:
            web.request("GET", "/healthz")
            return web.getresponse().status == 200
    except OSError:
        return False


def run_console(listener: socket.socket, address: str) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _only_console(), Supervisor() as supervisor:
        click.echo(f"Starting Trainshed, with its data in {settings.DATA_DIR}")
        if os.environ.get("REDIS_URL", "").strip():
            if not redis_answers():
                raise click.ClickException("The Redis that REDIS_URL names does not answer.")
        else:
            command = redis_command(paths.redis_socket(settings.DATA_DIR), settings.DATA_DIR / "redis.log")
            supervisor.start(Child("Redis server", command, stops_last=True))
            supervisor.wait_until(redis_answers)
        prepare()
        descriptor = listener.fileno()
        supervisor.start(Child("worker", _serve("worker")))
        supervisor.start(Child("watcher", _serve("watcher", "--name=up")))
        supervisor.start(Child("web server", _serve("web", f"--fd={descriptor}"), (descriptor,)))
        supervisor.wait_until(lambda: _takes_jobs(address))
        click.echo(f"Trainshed is ready at {address} (Ctrl-C ends it; running jobs go on)")
        supervisor.keep_running()
