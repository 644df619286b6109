"""Starts mpirun's daemons in the workers of a cross-pool job, in place of ssh.

    agent.py serve NAME ADDRESS PORT                    in a worker. It returns once it listens.
    agent.py call NAME ADDRESS PORT SECONDS COMMAND     in the launcher. It exits with the command's code.

The worker opens each connection with a random challenge. The launcher answers with the command, and with an
HMAC of the challenge, the worker's name and the command under $TRAINSHED_JOB_KEY. So the key is never sent,
and an answer is good for one command in one worker, once.
"""

import hmac
import os
import socket
import socketserver
import struct
import subprocess
import sys
import time
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path

CHALLENGE, SIGNATURE, COMMAND, ACCEPTED, OUTPUT, EXIT = range(6)
HEADER = struct.Struct("!BI")  # A message's type and length.
MAX_BYTES = 128 * 1024  # Linux passes no longer argument to a shell.
HANDSHAKE_SECONDS = 20
WARN_AFTER_SECONDS = 30
FAILED = 255  # As with ssh.
BY_SIGNAL = 128


def send(connection: socket.socket, kind: int, body: bytes = b"") -> None:
    connection.sendall(HEADER.pack(kind, len(body)) + body)


def receive(stream: BufferedIOBase, *expected: int) -> tuple[int, bytes]:
    kind, length = HEADER.unpack(read_exactly(stream, HEADER.size))
    if kind not in expected or length > MAX_BYTES:
        raise ConnectionError("another program answers there")
    return kind, read_exactly(stream, length)


def read_exactly(stream: BufferedIOBase, count: int) -> bytes:
    data = stream.read(count)
    if len(data) < count:
        raise ConnectionError("the connection was closed")
    return data


def sign(challenge: bytes, name: str, command: bytes) -> bytes:
    key = os.environb[b"TRAINSHED_JOB_KEY"]
    return hmac.digest(key, b"\0".join([challenge.hex().encode(), name.encode(), command]), "sha256")


def say(text: str) -> None:
    print(f"MPI agent: {text}", file=sys.stderr, flush=True)


class Agent(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, name: str, address: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.name = name
        # Its own environment was changed to suit this Python. The ranks get the worker's.
        entries = Path(f"/proc/{os.getppid()}/environ").read_bytes().split(b"\0")
        self.environment = dict(entry.split(b"=", 1) for entry in entries if b"=" in entry[1:])
        super().__init__((address, port), Call)


class Call(socketserver.StreamRequestHandler):
    server: Agent
    timeout = HANDSHAKE_SECONDS

    def handle(self) -> None:
        with suppress(OSError):
            challenge = os.urandom(32)
            send(self.connection, CHALLENGE, challenge)
            signature, command = (receive(self.rfile, kind)[1] for kind in (SIGNATURE, COMMAND))
            if hmac.compare_digest(signature, sign(challenge, self.server.name, command)):
                self.connection.settimeout(None)
                send(self.connection, ACCEPTED)
                send(self.connection, EXIT, bytes([self.run(command)]))

    def run(self, command: bytes) -> int:
        with subprocess.Popen(
            [b"/bin/sh", b"-c", command],
            env=self.server.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            while process.stdout and (output := os.read(process.stdout.fileno(), MAX_BYTES)):
                send(self.connection, OUTPUT, output)
        return process.returncode if process.returncode >= 0 else BY_SIGNAL - process.returncode


def serve(name: str, address: str, port: int) -> int:
    try:
        agent = Agent(name, address, port)
    except OSError as error:
        say(f"cannot listen on port {port}: {error.strerror}")
        return 1
    if os.fork():
        return 0
    os.setsid()  # A stop ends the command's session, but the launcher must still ask who has saved.
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nowhere, descriptor)
    agent.serve_forever()
    return 0


def connect(name: str, address: str, port: int, seconds: float) -> socket.socket:
    """Try until the time is up: the worker's pool may open the start barrier later than the launcher's."""
    began, warned = time.monotonic(), False
    while True:
        try:
            return socket.create_connection((address, port), HANDSHAKE_SECONDS)
        except OSError as error:
            waited = time.monotonic() - began
            if waited >= seconds:
                raise
            if waited >= WARN_AFTER_SECONDS and not warned:
                say(f"still waiting for {name} at {address}, port {port}: {error.strerror or error}")
                warned = True
        time.sleep(0.5)


def keep_alive(connection: socket.socket) -> None:
    """Keep a firewall between the clusters from forgetting a connection that is silent for hours."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)


def call(name: str, address: str, port: int, seconds: float, command: bytes) -> int:
    try:
        with connect(name, address, port, seconds) as connection, connection.makefile("rb") as stream:
            _, challenge = receive(stream, CHALLENGE)
            send(connection, SIGNATURE, sign(challenge, name, command))
            send(connection, COMMAND, command)
            if not stream.peek(1):
                raise ConnectionError("what answers there does not accept this job's key")
            receive(stream, ACCEPTED)
            connection.settimeout(None)
            keep_alive(connection)
            return relay(name, stream)
    except OSError as error:
        say(f"cannot reach {name} at {address}, port {port}: {error.strerror or error}")
        return FAILED


def relay(name: str, stream: BufferedIOBase) -> int:
    """Print the command's output, and return its exit code."""
    try:
        while (message := receive(stream, OUTPUT, EXIT))[0] == OUTPUT:
            sys.stdout.buffer.write(message[1])
            sys.stdout.buffer.flush()
    except OSError:
        say(f"lost the connection to {name}")
        return FAILED
    return message[1][0]


def main(action: str, name: str, address: str, port: str, *rest: str) -> int:
    if not os.environ.get("TRAINSHED_JOB_KEY"):
        say("TRAINSHED_JOB_KEY is empty. Do not unset or replace it.")
        return FAILED
    if action == "serve":
        return serve(name, address, int(port))
    seconds, command = rest
    return call(name, address, int(port), float(seconds), os.fsencode(command))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
