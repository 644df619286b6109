import json
import re
from contextlib import ExitStack

from websockets.sync.client import connect

TIMEOUT = 120


class Terminal:
    """The browser's side of a terminal's socket."""

    def __init__(self, console, job_id, rank=0, session=None, origin=None):
        session = session or console.session()
        self.stack = ExitStack()
        connection = connect(
            f"{console.url.replace('http', 'ws')}/ws/jobs/{job_id}/terminal/{rank}/",
            origin=origin or console.url,
            additional_headers={"Cookie": "; ".join(map("=".join, session.cookies.items()))},
            proxy=None,
            open_timeout=TIMEOUT,
        )
        self.socket = self.stack.enter_context(connection)
        self.output, self.event = b"", None

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.stack.close()

    def receive(self, timeout=TIMEOUT, confirm=True):
        frame = self.socket.recv(timeout)
        if isinstance(frame, str):
            self.event = json.loads(frame)
            return
        self.output += frame
        if confirm:
            self.socket.send(json.dumps({"shown": len(frame)}))

    def resize(self, columns, rows):
        self.socket.send(json.dumps({"size": [columns, rows]}))

    def type(self, text):
        self.socket.send(text.encode())

    def answer(self, words):
        """What the shell expands the words to."""
        self.output = b""
        self.type(f"printf '<%s>\\n' \"={words}\"\n")
        while not (found := re.search(rb"<=(.*)>\r\n", self.output)):
            self.receive()
        return found[1].decode()

    def ending(self):
        while not self.event or self.event["event"] == "opened":
            self.receive(confirm=False)
        return self.event["event"], self.event["detail"]
