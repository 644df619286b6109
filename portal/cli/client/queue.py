"""The commands for a pool's queue."""

from typing import Any
from urllib.parse import quote

import click

from portal.cli.client.api import Api, job_path
from portal.cli.client.output import json_option, local_time, plain, print_json, print_table, tell


@click.command()
@click.argument("pool")
@click.option("-n", "--limit", type=click.IntRange(1, 10_000), default=30, show_default=True)
@json_option
def queue(pool: str, limit: int, as_json: bool) -> None:
    """Show a pool's waiting jobs in their order, and your workspaces' shares."""
    found = Api.logged_in().call("GET", f"pools/{quote(pool.strip(), safe='')}/queue/?limit={limit}")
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
@click.argument("job_id", metavar="JOB")
@click.option("--reason", required=True, help="Its owner sees this.")
def requeue(job_id: str, reason: str) -> None:
    """Send a running job back to the queue. For admins."""
    job = Api.logged_in().call("POST", f"{job_path(job_id)}requeue/", json={"reason": reason})
    click.echo(plain(f"{job['id']} is going back to the queue"))
