"""The commands that show jobs and pools."""

from datetime import datetime, timedelta
from typing import Any

import click

from trainshed import Client, Job
from trainshed.cli.completion import complete_pool, complete_sweep, jobs_argument
from trainshed.cli.output import figure, json_option, local_time, print_json, print_table, tell
from trainshed.cli.queue import estimate_of
from trainshed.records import ENDED

STATES = ("active", "queued", "starting", "running", "stopping", *ENDED)
DAY = click.DateTime(["%Y-%m-%d"])


def _checked_columns(
    _context: click.Context, _parameter: click.Parameter, names: tuple[str, ...]
) -> list[str]:
    if not all(name.startswith(("parameters.", "metrics.")) for name in names):
        raise click.BadParameter("give parameters.NAME or metrics.NAME.")
    return list(names)


@click.command("list")
@click.option(
    "--state", type=click.Choice(STATES, case_sensitive=False), help="`active` is any unfinished one."
)
@click.option("--kind")
@click.option("--pool", shell_complete=complete_pool)
@click.option("--owner", help="A username.")
@click.option("--workspace")
@click.option("--name", help="Part of the name.")
@click.option("-l", "--label", "labels", multiple=True, metavar="NAME[=VALUE]")
@click.option("--sweep", shell_complete=complete_sweep, help="Only its trials.")
@click.option("--since", type=DAY, help="Submitted on this day or later.")
@click.option("--until", type=DAY, help="Submitted on this day or earlier.")
@click.option(
    "-c",
    "--column",
    "columns",
    multiple=True,
    callback=_checked_columns,
    help="Also show parameters.NAME or metrics.NAME.",
)
@click.option("--sort", "order", metavar="COLUMN", help="Lowest first. With a - before it, highest first.")
@click.option("-n", "--limit", type=click.IntRange(1), default=30, show_default=True)
@click.option("-q", "--quiet", is_flag=True, help="Print only the IDs.")
@json_option
def list_jobs(
    limit: int,
    labels: tuple[str, ...],
    since: datetime | None,
    until: datetime | None,
    columns: list[str],
    quiet: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """List jobs, newest first."""
    client = Client()
    filters |= {
        "label": ",".join(labels),
        "sweep": filters["sweep"] and client.get_sweep(filters["sweep"]).id,
        "since": since and since.astimezone().isoformat(),
        "until": until and (until + timedelta(days=1, microseconds=-1)).astimezone().isoformat(),
    }
    jobs = list(client.jobs(limit=limit, **filters))
    columns = list(
        dict.fromkeys([*columns, filters["order"].strip().lstrip("-")] if filters["order"] else columns)
    )
    if as_json:
        print_json([job.data for job in jobs])
    elif quiet:
        print_table([job.id] for job in jobs)
    elif jobs:
        head = (
            "ID",
            "STATE",
            "KIND",
            "POOL",
            "OWNER",
            "CREATED",
            *(name.partition(".")[2] for name in columns),
            "NAME",
        )
        print_table([head, *(_job_row(job.data, columns) for job in jobs)])
    else:
        tell("No jobs match." if any(filters.values()) else "No jobs yet. `trainshed run` starts one.")


def _job_row(job: dict[str, Any], columns: list[str]) -> tuple[object, ...]:
    pools, created = ",".join(job["pools"]), local_time(job["created_at"])
    values = (
        figure(job[group.lower()].get(name))
        for group, _dot, name in (each.partition(".") for each in columns)
    )
    return job["id"], job["state"], job["kind"], pools, job["owner"], created, *values, job["name"]


@click.command()
@jobs_argument
@json_option
def status(names: tuple[str, ...], as_json: bool) -> None:
    """Show each job's state, its reason and its instances."""
    client = Client()
    for index, job in enumerate([client.job(name) for name in names]):
        if as_json:
            print_json(job.data)
        else:
            click.echo(nl=bool(index))
            _print_status(job, f"{client.api.url}/{client.path(job)}")


def _print_status(job: Job, page: str) -> None:
    facts = {
        name.title(): job.data[name] for name in ("name", "state", "reason", "kind", "workspace", "owner")
    }
    facts["Labels"] = ", ".join(f"{name}={value}" if value else name for name, value in job.labels.items())
    facts["Parameters"] = " ".join(f"{name}={value}" for name, value in job.parameters.items())
    facts["Metrics"] = " ".join(f"{name}={figure(value)}" for name, value in job.metrics.items())
    facts |= {"Starts": estimate_of(job.data), "Created": local_time(job.data["created_at"]), "Page": page}
    print_table((label, value) for label, value in facts.items() if value)
    if job.data["instances"]:
        columns = ("rank", "role", "pool", "node", "state", "exit_code")
        rows = [[instance[column] for column in columns] for instance in job.data["instances"]]
        click.echo()
        print_table([[column.upper() for column in columns], *rows])


@click.command()
@json_option
def pools(as_json: bool) -> None:
    """List the pools that you may use."""
    found = list(Client().api.rows("pools/"))
    if as_json:
        print_json(found)
    elif found:
        print_table([("NAME", "STATE", "PROFILE", "FREE ACCELERATORS", "PROBLEM"), *map(_pool_row, found)])
    else:
        tell("No pool is granted to your workspaces. Ask an admin.")


def _pool_row(pool: dict[str, Any]) -> tuple[str, ...]:
    cards = f"{pool['cards_free']} of {pool['cards_total']}" if pool["cards_total"] else "-"
    return pool["name"], pool["state"], pool["profile"], cards, pool.get("problem", "")
