"""Shell completion, and the arguments that it completes."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click
from click.shell_completion import CompletionItem, get_completion_class

from trainshed import Client, TrainshedError
from trainshed.cli.output import plain

SECONDS = 2


def _recent(path: str) -> list[dict[str, Any]]:
    with suppress(TrainshedError, ValueError), Client() as client:
        with client.api.stream("GET", path, timeout=SECONDS) as response:
            response.read()
        return response.json()["results"]
    return []


def _completer(path: str) -> Callable[[click.Context, click.Parameter, str], list[CompletionItem]]:
    def complete(context: click.Context, _parameter: click.Parameter, typed: str) -> list[CompletionItem]:
        rows = _recent("sweeps/" if context.params.get("are_sweeps") else path)
        items = [
            CompletionItem(row["id"], help=plain(f"{row['state']} {row['name']}"))
            for row in rows
            if "id" in row
        ]
        # Others choose these names, and a shell puts them on the line as they are.
        names = (row["name"] for row in rows if re.fullmatch(r"\w[\w.-]*", row["name"]))
        items += map(CompletionItem, dict.fromkeys(names))
        return [item for item in items if item.value.startswith(typed)]

    return complete


complete_job, complete_sweep, complete_pool = map(_completer, ("jobs/", "sweeps/", "pools/"))
job_argument = click.argument("job", shell_complete=complete_job)
jobs_argument = click.argument(
    "names", metavar="JOB...", nargs=-1, required=True, shell_complete=complete_job
)
sweeps_option = click.option("--sweep", "are_sweeps", is_flag=True, help="The names are those of sweeps.")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that lets a shell complete commands, jobs and pools.

    For bash, put this in ~/.bashrc: eval "$(trainshed completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "trainshed", "_TRAINSHED_COMPLETE").source())
