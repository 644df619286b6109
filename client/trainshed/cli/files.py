"""The commands for a job's files."""

import re
from functools import partial
from pathlib import Path

import click

from trainshed import Client
from trainshed.cli.completion import complete_job
from trainshed.cli.output import Failure, json_option, local_time, print_json, print_table, tell

# As for scp, a slash before the first colon makes a path local. A page's address is the exception.
REMOTE = re.compile(r"(https?://[^/]+/[^:]*|[^/:]{2,}):(.*)", re.DOTALL)
pool_option = click.option("--pool", default="", help="Of a cross-pool job: whose output.")
node_option = click.option("--node", default="", help="For output in a host folder: which node's.")


@click.command()
@click.argument("place", metavar="JOB[:FOLDER]", shell_complete=complete_job)
@pool_option
@node_option
@json_option
def ls(place: str, pool: str, node: str, as_json: bool) -> None:
    """List a job's output folder, or a folder within it."""
    job, path = found.groups() if (found := REMOTE.fullmatch(place)) else (place, "")
    entries = Client().files(job, path, pool=pool, node=node)
    if as_json:
        print_json(entries)
    elif entries:
        rows = (
            (
                "-" if each["is_folder"] else each["size"],
                local_time(each["modified"]),
                each["path"] + "/" * each["is_folder"],
            )
            for each in entries
        )
        print_table([("BYTES", "MODIFIED", "PATH"), *rows])
    else:
        tell("The folder is empty.")


@click.command()
@click.argument("source")
@click.argument("target")
@click.option("--rank", type=click.IntRange(0), default=0, help="The instance. Default: 0.")
@pool_option
@node_option
def cp(source: str, target: str, rank: int, pool: str, node: str) -> None:
    """Copy a file or folder from a job, or into one.

    One of the two is JOB:PATH. A relative PATH is in the job's output folder, which can be read after the job
    has ended too. A PATH from / is in a running instance.
    """
    from trainshed.copying import copy_in, copy_out

    from_job, to_job = REMOTE.fullmatch(source), REMOTE.fullmatch(target)
    if not (remote := from_job or to_job) or (from_job and to_job):
        raise Failure("One of the two must be JOB:PATH. Write a local path that has a colon as ./PATH.")
    client = Client(progress=True)
    job, path = client.job(remote[1]), remote[2]
    start = partial(client.start, job, rank=rank)
    try:
        if to_job:
            written: object = f"{job.id}:{copy_in(start, Path(source), path, True)}"
        else:
            if target.endswith("/"):
                Path(target).mkdir(parents=True, exist_ok=True)
            in_instance = path.startswith("/")
            written = (
                copy_out(start, path, Path(target), True)
                if in_instance
                else client.download(job, path, target, pool=pool, node=node)
            )
    except OSError as error:
        raise Failure(f"Cannot copy to {target}: {error}") from error
    tell(f"Copied to {written}")
