"""The commands for a pool's queue."""

from typing import Any
from urllib.parse import quote

import click

from trainshed import Client
from trainshed.cli.completion import complete_pool, job_argument
from trainshed.cli.output import json_option, local_time, plain, print_json, print_table, tell


@click.command()
@click.argument("pool", shell_complete=complete_pool)
@click.option("-n", "--limit", type=click.IntRange(1, 10_000), default=30, show_default=True)
@json_option
def queue(pool: str, limit: int, as_json: bool) -> None:
    """Show a pool's waiting jobs in their order, and your workspaces' shares."""
    found = Client().api.call("GET", f"pools/{quote(pool.strip(), safe='')}/queue/?limit={limit}")
    if as_json:
        return print_json(found)
    print_table([("WORKSPACE", "QUOTA", "HELD", "BORROWED", "WEIGHT"), *map(_share_row, found["shares"])])
    if not found["waiting"]:
        return tell("No job waits.")
    click.echo()
    heading = ("PLACE", "ID", "OWNER", "ACCELERATORS", "PRIORITY", "SINCE", "ESTIMATED START", "NAME")
    print_table([heading, *map(_entry_row, found["waiting"])])
    return tell(f"{found['count'] - limit} more jobs wait.") if found["count"] > limit else None


def _share_row(share: dict[str, Any]) -> tuple[object, ...]:
    return (
        share["workspace"],
        *(share[name]["cards"] for name in ("quota", "held", "borrowed")),
        share["weight"],
    )


def _entry_row(entry: dict[str, Any]) -> tuple[object, ...]:
    job = entry["job"] or {"id": "-", "owner": "-", "name": "(another workspace's)"}
    since, start = local_time(entry["waiting_since"]), estimate_of(entry) or "not known"
    return (
        entry["place"],
        job["id"],
        job["owner"],
        entry["cards"],
        entry["priority"],
        since,
        start,
        job["name"],
    )


def estimate_of(job: dict[str, Any]) -> str:
    word = {"time_limits": "by", "similar_jobs": "about"}.get(job["estimate_basis"], "roughly")
    return f"{word} {local_time(job['estimated_start'])}" if job["estimated_start"] else ""


@click.command()
@job_argument
@click.option("--reason", required=True, help="Its owner sees this.")
def requeue(job: str, reason: str) -> None:
    """Send a running job back to the queue. For admins."""
    client = Client()
    requeued = client.api.call("POST", f"{client.path(job)}requeue/", json={"reason": reason})
    click.echo(plain(f"{requeued['id']} is going back to the queue"))
