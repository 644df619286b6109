"""Printing a job's log, once or until the job ends."""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from io import TextIOWrapper
from typing import IO, Any, NoReturn

import click

from portal.cli.client.api import ENDED, Api, ConsoleUnreachable, job_path
from portal.cli.client.output import json_option, print_json, tell

EXIT_CODES = {"succeeded": 0, "failed": 1, "stopped": 3}
INTERRUPTED = 130
POLL_SECONDS = 5
PATIENCE_SECONDS = 600
MEMORY_LIMIT = 8 * 1024 * 1024
JSON_LINE_LIMIT = 1024 * 1024


class LogReader:
    def __init__(self, api: Api, job_id: str, query: dict[str, Any], as_json: bool) -> None:
        self.api, self.path, self.query, self.as_json = api, job_path(job_id), query, as_json

    def print_next(self, wait: int = 0) -> bool:
        """Print what is new, and return whether the log is complete."""
        # A reply is printed only when it is whole: after a cut it is asked for again, and no line doubles.
        with tempfile.SpooledTemporaryFile(MEMORY_LIMIT) as reply:
            query = self.query | {"wait": wait} if wait else self.query
            with self.api.stream("GET", f"{self.path}logs/", params=query) as response:
                for chunk in response.iter_bytes():
                    reply.write(chunk)
            reply.seek(0)
            self._print(reply)
        self.query.pop("tail", None)
        self.query["cursor"] = response.headers["Log-Cursor"]
        return response.headers["Log-Complete"] == "true"

    def _print(self, reply: IO[bytes]) -> None:
        if self.as_json:
            text = TextIOWrapper(reply, "utf-8", errors="replace", newline="\n")
            lines: Iterable[str] = iter(lambda: text.readline(JSON_LINE_LIMIT), "")
            for line in lines:
                print_json({"text": line})
            text.detach()
        else:
            shutil.copyfileobj(reply, sys.stdout.buffer)
            sys.stdout.buffer.flush()


def _follow(reader: LogReader) -> dict[str, Any]:
    said, lost_at, wait = None, None, 0
    while True:
        try:
            complete = reader.print_next(wait)
            job = reader.api.call("GET", reader.path)
        except ConsoleUnreachable as error:
            if lost_at is None:
                lost_at = time.monotonic()
                tell(f"{error.message} Still trying.")
            elif time.monotonic() - lost_at > PATIENCE_SECONDS:
                raise
            time.sleep(1)
            continue
        lost_at, wait = None, POLL_SECONDS
        # An ended job's last lines come before its result.
        if job["state"] in ENDED and not complete:
            continue
        news = f"{job['id']} {job['state']}" + (f": {job['reason']}" if job["reason"] else "")
        if news != said:
            tell(said := news)
        if complete:
            return job
        time.sleep(0.5)  # A chatty job would otherwise cost two requests a line.


def follow_to_the_end(reader: LogReader) -> NoReturn:
    """Print the log until the job ends, and exit with its result."""
    with suppress(KeyboardInterrupt):
        job = _follow(reader)
        if reader.as_json:
            print_json({"job": job})
        sys.exit(EXIT_CODES.get(job["state"], 0))
    tell(f"The job goes on. To end it: trainshed stop {reader.path.split('/')[1]}")
    sys.exit(INTERRUPTED)


@click.command()
@click.argument("job_id", metavar="JOB")
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends, and exit with its result.")
@click.option("--rank", help="Only these instances: 3, or 0-3,7.")
@click.option("--attempt", type=click.IntRange(1), help="Not the latest attempt, but this one.")
@click.option("--tail", type=click.IntRange(1), help="Begin with the last N lines.")
@click.option("--prefix", is_flag=True, help="Put the rank before each line.")
@click.option("--timestamps", is_flag=True, help="Put the time before each line.")
@json_option
def logs(job_id: str, follow: bool, as_json: bool, **options: Any) -> None:
    """Print a job's output."""
    query = {name: value for name, value in options.items() if value}
    reader = LogReader(Api.logged_in(), job_id, query, as_json)
    if follow:
        follow_to_the_end(reader)
    reader.print_next()
