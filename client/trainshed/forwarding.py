"""Passes connections to a port of this machine on to a port of an instance."""

import json
import logging
import socket
import socketserver
import threading
from contextlib import suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection

from trainshed.api import Api
from trainshed.errors import TrainshedError
from trainshed.sockets import CHUNK, open_socket

logger = logging.getLogger(__name__)

LINGER_SECONDS = 5


class Forwarder(socketserver.ThreadingTCPServer):
    """Listens on loopback. `serve_forever` runs it."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, api: Api, job_id: str, rank: int, port: int, local_port: int) -> None:
        self.api, self.path = api, f"jobs/{job_id}/port-forward/{rank}/{port}/"
        with open_socket(api, self.path):  # A refusal should come now, not with the first visitor.
            super().__init__(("127.0.0.1", local_port), Connection)

    @property
    def port(self) -> int:
        return self.server_address[1]


class Connection(socketserver.BaseRequestHandler):
    server: Forwarder
    request: socket.socket

    def handle(self) -> None:
        try:
            with open_socket(self.server.api, self.server.path) as remote:
                self.answered = threading.Event()
                threading.Thread(target=self.send_to, args=[remote], daemon=True).start()
                self.receive_from(remote)
        except TrainshedError as error:
            logger.warning("%s", error)

    def receive_from(self, remote: ClientConnection) -> None:
        with suppress(ConnectionClosed, OSError):
            for frame in remote:
                if isinstance(frame, bytes):
                    self.request.sendall(frame)
                    self.answered.set()
                elif (message := json.loads(frame)).get("event") == "failed":
                    logger.warning("%s", message["detail"])

    def send_to(self, remote: ClientConnection) -> None:
        with suppress(ConnectionClosed, OSError):
            while data := self.request.recv(CHUNK):
                remote.send(data)
            # The end of input cannot be passed on, and the visitor may still be waiting for its answer.
            self.answered.clear()
            while self.answered.wait(LINGER_SECONDS):
                self.answered.clear()
        remote.close()
