"""A browser's side of a port, and the command line's side of the sockets."""

import json
import re
import shlex
import socket
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from jobs.web.sockets.terminal import MAX_UNREAD_BYTES
from tests.factories import PASSWORD
from tests.harness.waiting import TIMEOUT, eventually

FRAME_BYTES = 64 * 1024
SERVER = f"python3 -c {shlex.quote(Path(__file__).with_name('server.py').read_text())}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def serving(console, pool, port, **task):
    """A running job whose port `web` answers. Nothing listens on its port `mute`."""
    tasks = [{"pool": pool, "command": f"{SERVER} {port}"} | task]
    ports = {"web": port, "mute": free_port()}
    job_id = console.submit({"name": "serves", "kind": "single", "ports": ports, "tasks": tasks})
    console.wait(job_id, "running")
    eventually(lambda: console.api.get(f"jobs/{job_id}/ports/web/").json()["ready"], interval=0.3)
    return SimpleNamespace(id=job_id, **ports)


def member(console, name, role):
    """A new user's session and token."""
    console.post("users/", {"username": name, "password": PASSWORD})
    console.post("workspaces/default/members/", {"username": name, "role": role})
    return SimpleNamespace(session=console.session(name, PASSWORD), token=console.run("token", name).strip())


class Tab:
    """It comes to a port's host with a ticket from the console. `enter` swaps that for the cookie."""

    def __init__(self, console, job_id, name="web", session=None):
        self.console, self.cookie = console, ""
        page = (session or console.session()).get(f"/jobs/{job_id}/ports/{name}/")
        self.host, self.entrance = re.fullmatch(
            r"0; url=http://([^/]+)(.*)", page.headers["Refresh"]
        ).groups()

    def enter(self):
        self.cookie = self.get(self.entrance).headers["Set-Cookie"].partition(";")[0]
        return self

    def options(self, path, **headers):
        headers = {"host": self.host, "cookie": self.cookie} | headers
        return {"url": self.console.url + path, "headers": headers, "timeout": TIMEOUT, "trust_env": False}

    def get(self, path, **headers):
        return httpx.get(**self.options(path, **headers))

    def socket(self, origin=None, cookie=None, path="/socket"):
        return connect(
            f"ws://{self.host}{path}",
            sock=socket.create_connection(("127.0.0.1", int(self.console.port))),
            origin=origin or f"http://{self.host}",
            additional_headers={"Cookie": self.cookie if cookie is None else cookie},
            max_size=None,
        )


def token_socket(console, path, token=None):
    return connect(
        f"{console.url.replace('http', 'ws')}/ws/jobs/{path}/",
        additional_headers={"Authorization": f"Bearer {token or console.token}"},
        proxy=None,
        compression=None,
        open_timeout=TIMEOUT,
    )


def execute(console, job_id, *command, stdin=None, tty=False, pause=0):
    """Returns the last event, its detail, stdout and stderr."""
    output, sent, read, ended = {1: b"", 2: b""}, 0, 0, stdin is None
    with token_socket(console, f"{job_id}/exec/0") as connection:

        def send(frame):
            with suppress(ConnectionClosed):  # The last event is still to be read.
                connection.send(frame)

        send(json.dumps({"command": command, "stdin": stdin is not None, "tty": tty}))
        while True:
            while not ended and sent - read <= MAX_UNREAD_BYTES - FRAME_BYTES:
                piece = stdin[sent : sent + FRAME_BYTES]
                send(piece or '{"eof": true}')
                sent, ended = sent + len(piece), not piece
            frame = connection.recv(TIMEOUT)
            if isinstance(frame, bytes):
                output[frame[0]] += frame[1:]
                time.sleep(pause)
                send(json.dumps({"shown": len(frame)}))
            elif (event := json.loads(frame))["event"] == "read":
                read += event["bytes"]
            elif event["event"] != "opened":
                return event["event"], event["detail"], output[1], output[2]


def forward(console, job_id, port, request):
    """Returns all that comes back, and the last event."""
    with token_socket(console, f"{job_id}/port-forward/0/{port}") as connection:
        with suppress(ConnectionClosed):
            for start in range(0, len(request), FRAME_BYTES):
                connection.send(request[start : start + FRAME_BYTES])
        frames = list(connection)
    return b"".join(each for each in frames if isinstance(each, bytes)), json.loads(frames[-1])
