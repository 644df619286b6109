"""The commands that start from a file, or from an earlier job."""

from typing import IO, Any

import click

from trainshed import Client
from trainshed.cli.completion import complete_pool, job_argument
from trainshed.cli.output import Failure, tell
from trainshed.cli.overrides import pair
from trainshed.cli.starting import Options, Spec, follow_option, start, with_options

pool_option = click.option("--pool", shell_complete=complete_pool, help="Run there, whatever the file says.")
workspace_option = click.option("--workspace", help="Needed if you have several, and the file names none.")
MAX_FILE_BYTES = 2 * 1024 * 1024


def _read(file: IO[bytes]) -> str:
    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise Failure(f"The file is larger than {MAX_FILE_BYTES >> 20} MB, so it is no job file.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Failure(f"The text on line {line} is not UTF-8. Save the file as UTF-8.") from error


def _import(
    client: Client, file: IO[bytes], pool: str | None, workspace: str | None
) -> tuple[Spec, Spec | None]:
    """Return the file's spec, and its sweep's settings if it has any."""
    imported = client.api.call(
        "POST", "jobs/import/", json={"text": _read(file), "pool": pool, "workspace": workspace}
    )
    for note in imported["notes"]:
        tell(f"Note: {note}")
    return imported["spec"] | ({"workspace": workspace} if workspace else {}), imported["sweep"]


@click.command()
@click.argument("file", type=click.File("rb"))
@pool_option
@workspace_option
@follow_option
@with_options
def submit(file: IO[bytes], pool: str | None, workspace: str | None, follow: bool, options: Options) -> None:
    """Submit a Trainshed spec, a Kubernetes or operator manifest, or an sbatch script. FILE may be -."""
    client = Client(progress=True)
    spec, settings = _import(client, file, pool, workspace)
    start(client, spec, options, follow, settings)


@click.command()
@job_argument
@click.option("--continue", "continues", is_flag=True, help="Use the same output folder, to resume.")
@follow_option
@with_options
def clone(job: str, continues: bool, follow: bool, options: Options) -> None:
    """Submit a job again, with the changes that you give."""
    client = Client(progress=True)
    original = client.job(job)
    start(
        client,
        original.spec | {"continues": original.id if continues else None},
        options,
        follow,
        original=original,
    )


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option(
    "-v",
    "--vary",
    multiple=True,
    metavar="NAME=VALUES",
    help="A list such as 0.1,0.01, or a range: 1..8, '1e-5..0.01 log'.",
)
@click.option("--search", type=click.Choice(["grid", "random", "optuna"], case_sensitive=False))
@click.option("--max-trials", type=int, help="Needed unless the search is a grid.")
@click.option("--max-running", type=int, help="How many trials may be queued or run at once.")
@click.option("--metric", help="The curve that scores a trial. Default: loss.")
@click.option("--goal", type=click.Choice(["minimize", "maximize"], case_sensitive=False))
@click.option("--early-stopping/--no-early-stopping", default=None, help="Stop trials that fall behind.")
@click.option("--seed", type=int, help="Of the search.")
@pool_option
@workspace_option
@click.option("-f", "--follow", is_flag=True, help="Wait for its end, and print its trials.")
@with_options
def sweep(
    file: IO[bytes],
    vary: tuple[str, ...],
    pool: str | None,
    workspace: str | None,
    follow: bool,
    options: Options,
    **given: Any,
) -> None:
    """Run the job in FILE with many values of its variables. FILE may also hold a whole sweep."""
    client = Client(progress=True)
    spec, from_file = _import(client, file, pool, workspace)
    if given["early_stopping"] and (from_file or {}).get("early_stopping"):
        del given["early_stopping"]  # The file says how.
    settings = (from_file or {}) | {name: value for name, value in given.items() if value is not None}
    varied = dict(pair(each, "--vary") for each in vary)
    if len(varied) < len(vary):
        raise Failure("--vary names a variable twice. Give all its values at once, as in LR=0.1,0.01.")
    settings["parameters"] = settings.get("parameters", {}) | varied
    if not settings["parameters"]:
        raise Failure("Say what to vary, as in --vary LR=0.1,0.01.")
    start(client, spec, options, follow, settings)
