"""The command that prints a job's curves."""

from typing import Any

import click

from trainshed import Client
from trainshed.cli.completion import job_argument
from trainshed.cli.output import Failure, json_option, print_json, print_table, tell

NOTES = {
    "thinned": "Only the lowest and highest point of each stretch is shown. --start and --stop give more.",
    "estimated": "Steps after the first epoch are estimated: the log does not give an epoch's length.",
    "incomplete": "The event files could not be read to their end, so the last points may be missing.",
    "averaged": "Some points are means: an earlier release stored them, and their lines are gone.",
}


@click.command()
@job_argument
@click.argument("name", required=False)
@click.option("--attempt", type=click.IntRange(1))
@click.option("--keys", help="Further keys to look for, with commas.")
@click.option("--start", type=float, help="With NAME: every point from this step on.")
@click.option("--stop", type=float, help="With NAME: every point up to this step.")
@json_option
def curves(job: str, as_json: bool, **query: Any) -> None:
    """List a job's curves, or print the points of one."""
    found = Client().curves(job, **query)
    if query["name"] and not found:
        raise Failure(f"The job has no curve “{query['name']}”.")
    if as_json:
        print_json(found)
    elif query["name"]:
        _print_points(found[0])
    elif found:
        rows = ((curve["name"], curve["axis"] or "report", curve["last"]) for curve in found)
        print_table([("NAME", "AXIS", "LAST"), *rows])
    else:
        tell("The job has printed nothing to plot.")


def _print_points(curve: dict[str, Any]) -> None:
    rows = (
        (series["job"], series["attempt"], series["rank"], x, y)
        for series in curve["series"]
        for x, y in zip(series["x"], series["y"], strict=True)
    )
    print_table([("JOB", "ATTEMPT", "RANK", (curve["axis"] or "report").upper(), "VALUE"), *rows])
    for note in curve["notes"]:
        tell(NOTES.get(note, note))
