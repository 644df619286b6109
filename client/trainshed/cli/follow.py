"""The commands that print a job's log and wait for its end."""

import shutil
import sys
import time
from contextlib import suppress
from functools import partial
from typing import IO, Any, NoReturn

import click

from trainshed import Client, Job
from trainshed.cli.changes import find_all, wait_for
from trainshed.cli.completion import job_argument, jobs_argument, sweeps_option
from trainshed.cli.output import json_option, plain, print_json, tell
from trainshed.logs import POLL_SECONDS, LogReader, lines_of

EXIT_CODES = {"succeeded": 0, "failed": 1, "stopped": 3}
TIMED_OUT, INTERRUPTED = 124, 130


def _print(reply: IO[bytes], as_json: bool) -> None:
    with reply:
        if as_json:
            for line in lines_of(reply):
                print_json({"text": line})
        else:
            shutil.copyfileobj(reply, sys.stdout.buffer)
            sys.stdout.buffer.flush()


def _follow(client: Client, job: Job, query: dict[str, Any], as_json: bool) -> Job:
    from trainshed.api import patiently

    reader, said, wait = LogReader(client.api, job.id, query), None, 0
    while True:
        _print(patiently(partial(reader.read, wait)), as_json)
        job, wait = patiently(partial(client.job, job)), POLL_SECONDS
        # An ended job's last lines come before its result.
        if job.ended and not reader.complete:
            continue
        news = f"{job.id} {job.state}" + (f": {job.reason}" if job.reason else "")
        if news != said:
            tell(said := news)
        if reader.complete:
            return job
        time.sleep(0.5)  # A chatty job would otherwise cost two requests a line.


def follow_to_the_end(client: Client, job: Job, query: dict[str, Any], as_json: bool) -> NoReturn:
    """Print the log until the job ends, and exit with its result."""
    with suppress(KeyboardInterrupt):
        ended = _follow(client, job, query, as_json)
        if as_json:
            print_json({"job": ended.data})
        sys.exit(EXIT_CODES.get(ended.state, 0))
    tell(f"The job goes on. To end it: trainshed stop {job.id}")
    sys.exit(INTERRUPTED)


@click.command()
@job_argument
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends, and exit with its result.")
@click.option("--rank", help="Only these instances: 3, or 0-3,7.")
@click.option("--attempt", type=click.IntRange(1), help="Not the latest attempt, but this one.")
@click.option("--tail", type=click.IntRange(1), help="Begin with the last N lines.")
@click.option("--prefix", is_flag=True, help="Put the rank before each line.")
@click.option("--timestamps", is_flag=True, help="Put the time before each line.")
@json_option
def logs(job: str, follow: bool, as_json: bool, **query: Any) -> None:
    """Print a job's output."""
    client = Client()
    if follow:
        follow_to_the_end(client, client.job(job), query, as_json)
    _print(LogReader(client.api, client.job_id(job), query).read(), as_json)


@click.command()
@jobs_argument
@sweeps_option
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Give up after so long.")
@json_option
def wait(names: tuple[str, ...], are_sweeps: bool, timeout: float | None, as_json: bool) -> None:
    """Wait until jobs have ended, and exit with 0 only if all succeeded."""
    client, started, states = Client(), time.monotonic(), set()
    try:
        for each in find_all(client, names, are_sweeps):
            ended = wait_for(
                client, each, None if timeout is None else timeout - (time.monotonic() - started)
            )
            states.add(ended.state)
            if as_json:
                print_json(ended.data)
            else:
                click.echo(plain(f"{ended.id} {ended.state}"))
    except TimeoutError as error:
        tell(str(error))
        sys.exit(TIMED_OUT)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    sys.exit(
        EXIT_CODES["failed" if "failed" in states else "stopped" if "stopped" in states else "succeeded"]
    )
