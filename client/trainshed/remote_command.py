"""A command that runs in one of a job's instances."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Self

from websockets.exceptions import ConnectionClosed

from trainshed.api import Api
from trainshed.errors import ConsoleUnreachable, TrainshedError
from trainshed.sockets import CHUNK, open_socket

STDOUT, STDERR = 1, 2
WINDOW = 512 * 1024  # Input that the command has not taken yet. The console allows twice this.
ENDINGS = {
    "gone": "That instance is not running.",
    "overflow": "The command did not take its input.",
    "broken": "The connection to the instance broke.",
}


class RemoteCommand:
    """One thread may `write` to it while another reads its `output`."""

    def __init__(
        self,
        api: Api,
        job_id: str,
        rank: int,
        command: Sequence[str],
        *,
        tty: bool = False,
        stdin: bool = False,
    ) -> None:
        self.exit_code = 0
        self._opened = ExitStack()
        self._socket = self._opened.enter_context(open_socket(api, f"jobs/{job_id}/exec/{rank}/"))
        self._unread, self._is_open, self._changed = 0, True, threading.Condition()
        self._send(json.dumps({"command": list(command), "tty": tty, "stdin": stdin}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        with self._changed:
            self._is_open = False
            self._changed.notify_all()
        self._opened.close()

    def write(self, data: bytes) -> int:
        """Send input, as fast as the command takes it. Raises BrokenPipeError once it has ended."""
        for start in range(0, len(data), CHUNK):
            chunk = data[start : start + CHUNK]
            with self._changed:
                self._changed.wait_for(lambda: self._unread < WINDOW or not self._is_open)
                if not self._is_open:
                    raise BrokenPipeError
                self._unread += len(chunk)
            self._send(chunk)
        return len(data)

    def end_input(self) -> None:
        self._send(json.dumps({"eof": True}))

    def resize(self, columns: int, rows: int) -> None:
        self._send(json.dumps({"size": [columns, rows]}))

    def output(self) -> Iterator[tuple[int, bytes]]:
        """Yield each piece with its channel, until the command exits and `exit_code` is set."""
        with suppress(ConnectionClosed):
            for frame in self._socket:
                if isinstance(frame, bytes):
                    yield frame[0], frame[1:]
                    self._send(json.dumps({"shown": len(frame)}))
                elif self._is_last(json.loads(frame)):
                    return
        raise ConsoleUnreachable("The connection to the console was lost before the command ended.")

    def _is_last(self, message: dict) -> bool:
        event = message.get("event")
        if event == "read":
            with self._changed:
                self._unread -= message["bytes"]
                self._changed.notify_all()
        elif event == "exited":
            self.exit_code = int(message["detail"])
        elif event in ENDINGS:
            raise TrainshedError(f"{ENDINGS[event]} {message.get('detail', '')}".strip())
        return event == "exited"

    def _send(self, frame: str | bytes) -> None:
        with suppress(ConnectionClosed):  # `output` then tells how it ended.
            self._socket.send(frame)
