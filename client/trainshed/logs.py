"""Reads a job's log piece by piece."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from io import TextIOWrapper
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trainshed.api import Api

MEMORY_LIMIT = 8 * 1024 * 1024
LINE_LIMIT = 1024 * 1024
POLL_SECONDS = 5


class LogReader:
    def __init__(self, api: "Api", job_id: str, query: dict[str, Any]) -> None:
        self.api, self.job_id = api, job_id
        self.query = {
            name: value for name, value in query.items() if value not in (None, "") and value is not False
        }
        self.complete = False

    def read(self, wait: int = 0) -> IO[bytes]:
        """Return a file with what is new, for the caller to close. `wait` is how long to wait for some."""
        # A reply counts only when it is whole: after a cut it is asked for again, and no line doubles.
        with ExitStack() as on_failure:
            reply = on_failure.enter_context(tempfile.SpooledTemporaryFile(MEMORY_LIMIT))
            query = self.query | {"wait": wait} if wait else self.query
            with self.api.stream("GET", f"jobs/{self.job_id}/logs/", params=query) as response:
                for chunk in response.iter_bytes():
                    reply.write(chunk)
            on_failure.pop_all()
        reply.seek(0)
        self.query.pop("tail", None)
        self.query["cursor"] = response.headers["Log-Cursor"]
        self.complete = response.headers["Log-Complete"] == "true"
        return reply


def lines_of(reply: IO[bytes]) -> Iterator[str]:
    """Yield each line with its newline, and close the file. A very long line comes in pieces."""
    with TextIOWrapper(reply, "utf-8", errors="replace", newline="\n") as text:
        yield from iter(lambda: text.readline(LINE_LIMIT), "")
