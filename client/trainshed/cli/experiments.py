"""The commands that compare jobs and show sweeps."""

import click

from trainshed import Client, Sweep
from trainshed.cli.completion import complete_sweep, jobs_argument
from trainshed.cli.output import figure, json_option, local_time, print_json, print_table, tell

WIDEST_CELL = 60


@click.command()
@jobs_argument
@json_option
def compare(names: tuple[str, ...], as_json: bool) -> None:
    """Show jobs' last values, and the settings in which they differ."""
    client = Client()
    comparison = client.compare(*names)
    if as_json:
        return print_json(comparison)
    jobs = comparison["jobs"]
    last: dict[str, dict[str, object]] = {}
    for curve in comparison["curves"]:
        last.setdefault(curve["name"], {}).update({each["job"]: each["last"] for each in curve["series"]})
    print_table(
        [
            *([field.upper(), *(job[field] for job in jobs)] for field in ("id", "name", "state")),
            *([name, *(figure(values.get(job["id"])) for job in jobs)] for name, values in last.items()),
            *([row["field"], *map(_shortened, row["values"])] for row in comparison["differences"]),
        ]
    )
    return tell(f"The curves: {client.api.url}/jobs/compare/?job={','.join(job['id'] for job in jobs)}")


def _shortened(value: str | None) -> str:
    return "-" if value is None else value if len(value) <= WIDEST_CELL else f"{value[: WIDEST_CELL - 1]}…"


@click.command()
@click.argument("sweep", required=False, shell_complete=complete_sweep)
@click.option(
    "-n", "--limit", type=click.IntRange(1), default=30, show_default=True, help="Of sweeps to list."
)
@json_option
def sweeps(sweep: str | None, limit: int, as_json: bool) -> None:
    """List sweeps, or show one's trials and its best."""
    client = Client()
    if sweep:
        return print_trials(client, client.get_sweep(sweep), as_json)
    found = list(client.sweeps(limit=limit))
    if as_json:
        return print_json([each.data for each in found])
    if not found:
        return tell("No sweeps yet. `trainshed sweep` starts one.")
    return print_table(
        [("ID", "STATE", "TRIALS", "BEST", "OWNER", "CREATED", "NAME"), *map(_sweep_row, found)]
    )


def _sweep_row(sweep: Sweep) -> tuple[object, ...]:
    best, data = figure(sweep.best and sweep.best.score), sweep.data
    return (
        sweep.id,
        sweep.state,
        data["trial_count"],
        best,
        data["owner"],
        local_time(data["created_at"]),
        sweep.name,
    )


def print_trials(client: Client, sweep: Sweep, as_json: bool) -> None:
    trials = client.trials(sweep)
    if as_json:
        return print_json(sweep.data | {"trials": [each.data for each in trials]})
    names, metric = sorted(sweep.data["settings"]["parameters"]), sweep.data["settings"]["metric"]
    rows = (
        (
            each.number,
            each.job or "-",
            each.state,
            *(each.parameters[name] for name in names),
            figure(each.score),
        )
        for each in trials
    )
    print_table([("TRIAL", "JOB", "STATE", *names, metric), *rows])
    tell(f"{sweep.id} {sweep.state}" + (f": {sweep.reason}" if sweep.reason else ""))
    best = sweep.best
    return tell(
        f"Best: trial {best.number}, {metric} {figure(best.score)}" if best else f"No trial has a {metric}."
    )
