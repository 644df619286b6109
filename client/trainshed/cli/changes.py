"""The commands that stop, delete and label jobs. Each finds all its jobs before it changes one."""

import sys
from collections.abc import Sequence

import click

from trainshed import Client, Job, Sweep
from trainshed.cli.completion import jobs_argument, sweeps_option
from trainshed.cli.output import json_option, plain, print_json, tell


def find_all(client: Client, names: Sequence[str], are_sweeps: bool) -> list[Job | Sweep]:
    found = [client.get_sweep(name) if are_sweeps else client.job(name) for name in names]
    return list({each.id: each for each in found}.values())


def wait_for(client: Client, each: Job | Sweep, timeout: float | None = None) -> Job | Sweep:
    return (
        client.wait(each, timeout=timeout)
        if isinstance(each, Job)
        else client.wait_for_sweep(each, timeout=timeout)
    )


@click.command()
@jobs_argument
@sweeps_option
@click.option("--wait", is_flag=True, help="Return only when they have ended.")
@click.option("--reason", default="", help="A job's owner sees this.")
@json_option
def stop(names: tuple[str, ...], are_sweeps: bool, wait: bool, reason: str, as_json: bool) -> None:
    """Stop jobs. Each gets SIGTERM, then its grace time."""
    client = Client()
    # The queued go first: stopping a running job would let one of them start.
    found = sorted(find_all(client, names, are_sweeps), key=lambda each: each.state != "queued")
    stopped = [
        client.stop(each, reason=reason) if isinstance(each, Job) else client.stop_sweep(each)
        for each in found
    ]
    for each in (wait_for(client, each) if wait else each for each in stopped):
        if as_json:
            print_json(each.data)
        else:
            click.echo(plain(f"{each.id} {each.state if each.ended else 'stopping'}"))


@click.command()
@jobs_argument
@sweeps_option
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even on a terminal.")
@json_option
def delete(names: tuple[str, ...], are_sweeps: bool, yes: bool, as_json: bool) -> None:
    """Delete jobs and their logs. What still runs is stopped first."""
    client = Client()
    found = find_all(client, names, are_sweeps)
    if not yes and sys.stdin.isatty():
        for each in found:
            tell(f"{each.id} {each.state} {each.name}")
        click.confirm("Delete these? On the local pool, their output files go too.", abort=True, err=True)
    for each in found:
        if isinstance(each, Job):
            client.delete(each)
        else:
            client.delete_sweep(each)
        if as_json:
            print_json({"id": each.id})
        else:
            click.echo(plain(f"{each.id} deleted"))


@click.command()
@jobs_argument
@click.option("-a", "--add", multiple=True, metavar="NAME[=VALUE]")
@click.option("-r", "--remove", multiple=True, metavar="NAME")
@json_option
def label(names: tuple[str, ...], add: tuple[str, ...], remove: tuple[str, ...], as_json: bool) -> None:
    """Add labels to jobs, or remove some."""
    if not add and not remove:
        raise click.UsageError("Give --add or --remove.")
    client = Client()
    added = {name.strip().lower(): value for name, _equals, value in (each.partition("=") for each in add)}
    removed = {each.partition("=")[0].strip().lower() for each in remove}
    for job in [client.job(name) for name in names]:
        changed = client.set_labels(
            job, {name: value for name, value in job.labels.items() if name not in removed} | added
        )
        if as_json:
            print_json(changed.data)
