"""The commands that show jobs and pools, and stop jobs."""

import time
from itertools import islice
from typing import Any

import click

from portal.cli.client.api import ENDED, Api, job_path
from portal.cli.client.output import json_option, local_time, plain, print_json, print_table, tell
from portal.cli.client.queue import estimate_of

STATES = ("active", "queued", "starting", "running", "stopping", *ENDED)
PAGE_SIZE = 200


@click.command("list")
@click.option(
    "--state", type=click.Choice(STATES, case_sensitive=False), help="`active` is any unfinished one."
)
@click.option("--kind")
@click.option("--pool")
@click.option("--owner", help="A username.")
@click.option("--workspace")
@click.option("--name", help="Part of the name.")
@click.option("-n", "--limit", type=click.IntRange(1), default=30, show_default=True)
@json_option
def list_jobs(limit: int, as_json: bool, **filters: Any) -> None:
    """List jobs, newest first."""
    jobs = list(islice(Api.logged_in().rows("jobs/", limit=min(limit, PAGE_SIZE), **filters), limit))
    if as_json:
        print_json(jobs)
    elif jobs:
        print_table([("ID", "STATE", "KIND", "POOL", "OWNER", "CREATED", "NAME"), *map(_job_row, jobs)])
    else:
        tell(
            "No jobs match." if any(filters.values()) else "No jobs yet. `trainshed submit FILE` starts one."
        )


def _job_row(job: dict[str, Any]) -> tuple[str, ...]:
    pools, created = ",".join(job["pools"]), local_time(job["created_at"])
    return job["id"], job["state"], job["kind"], pools, job["owner"], created, job["name"]


@click.command()
@click.argument("job_id", metavar="JOB")
@json_option
def status(job_id: str, as_json: bool) -> None:
    """Show a job's state, its reason and its instances."""
    api = Api.logged_in()
    job = api.call("GET", job_path(job_id))
    if as_json:
        return print_json(job)
    facts = {name.title(): job[name] for name in ("name", "state", "reason", "kind", "workspace", "owner")}
    facts["Starts"] = estimate_of(job)
    facts |= {"Created": local_time(job["created_at"]), "Page": f"{api.url}/{job_path(job['id'])}"}
    print_table((label, value) for label, value in facts.items() if value)
    if job["instances"]:
        columns = ("rank", "role", "pool", "node", "state", "exit_code")
        rows = [[instance[column] for column in columns] for instance in job["instances"]]
        click.echo()
        print_table([[column.upper() for column in columns], *rows])
    return None


@click.command()
@click.argument("job_id", metavar="JOB")
@click.option("--wait", is_flag=True, help="Return only when the job has ended.")
@click.option("--reason", default="", help="Its owner sees this.")
@json_option
def stop(job_id: str, wait: bool, reason: str, as_json: bool) -> None:
    """Stop a job. It gets SIGTERM, then its grace time."""
    api, path = Api.logged_in(), job_path(job_id)
    api.call("POST", f"{path}stop/", json={"reason": reason})
    job = api.call("GET", path)
    while wait and job["state"] not in ENDED:
        time.sleep(0.5)
        job = api.call("GET", path)
    if as_json:
        print_json(job)
    else:
        click.echo(plain(f"{job['id']} {job['state'] if job['state'] in ENDED else 'stopping'}"))


@click.command()
@json_option
def pools(as_json: bool) -> None:
    """List the pools that you may use."""
    found = list(Api.logged_in().rows("pools/"))
    if as_json:
        print_json(found)
    elif found:
        print_table([("NAME", "STATE", "PROFILE", "FREE ACCELERATORS", "PROBLEM"), *map(_pool_row, found)])
    else:
        tell("No pool is granted to your workspaces. Ask an admin.")


def _pool_row(pool: dict[str, Any]) -> tuple[str, ...]:
    cards = f"{pool['cards_free']} of {pool['cards_total']}" if pool["cards_total"] else "-"
    return pool["name"], pool["state"], pool["profile"], cards, pool.get("problem", "")
