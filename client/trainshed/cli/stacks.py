"""The command that shows where a job's processes are."""

import click

from trainshed import Client
from trainshed.cli.completion import job_argument
from trainshed.cli.output import json_option, plain, print_json
from trainshed.records import ENDED


@click.command()
@job_argument
@click.option("--attempt", type=click.IntRange(1), help="Show the stacks last taken of this attempt.")
@click.option(
    "--all", "everything", is_flag=True, help="Also data loader workers, other threads and launchers."
)
@json_option
def stacks(job: str, attempt: int | None, everything: bool, as_json: bool) -> None:
    """Take a running job's Python stacks, or show an ended job's last ones."""
    client = Client()
    api, path = client.api, client.path(job)
    if attempt or api.call("GET", path)["state"] in ENDED:
        report = api.call("GET", f"{path}stacks/", params={"attempt": attempt} if attempt else {})
    else:
        report = api.call("POST", f"{path}stacks/")
    if as_json:
        return print_json(report)
    click.echo(plain(report["summary"]))
    for group in report["groups"]:
        if everything or group["part"] == "program":
            click.secho(plain(f"{group['count']} × {group['part']}, rank {group['ranks']}"), bold=True)
            for frame in group["frames"]:
                click.secho(
                    plain(f"    {frame['function']} ({frame['file']}:{frame['line']})"), dim=frame["library"]
                )
    return None
