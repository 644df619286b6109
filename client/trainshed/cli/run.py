"""The command that makes a job of its own arguments."""

import os
import re
import shlex
from pathlib import PurePosixPath
from typing import Any

import click

from trainshed import Client
from trainshed.cli.completion import complete_pool
from trainshed.cli.output import Failure, tell
from trainshed.cli.overrides import pair
from trainshed.cli.starting import Options, start, with_options

LAUNCHER = re.compile(r"\b(torchrun|accelerate +launch|deepspeed|torch\.distributed\.\w+)(\s|$)")


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option(
    "--pool",
    "pools",
    multiple=True,
    envvar="TRAINSHED_POOL",
    shell_complete=complete_pool,
    help="Needed if you have several. Repeat it to take whichever has room first.",
)
@click.option("--federation", help="Without --pool: take any of its pools.")
@click.option("--split", is_flag=True, help="If no single pool has room, use several of the federation's.")
@click.option("--workspace", help="Needed if you have several.")
@click.option("--kind", help="Default: pytorch for several instances or one of its launchers, else single.")
@click.option("-n", "--instances", type=click.IntRange(1), default=1)
@click.option(
    "--min-instances", type=click.IntRange(1), help="PyTorch: start with so few, if no more are free."
)
@click.option("--flavor", help="One of the pool's sizes.")
@click.option("--accelerators", "--gpus", type=click.IntRange(0), help="For each instance.")
@click.option("--cpu", help="For each instance.")
@click.option("--memory", help="For each instance, as in 64Gi.")
@click.option("-e", "--env", multiple=True, metavar="NAME=VALUE")
@click.option(
    "--secret", "secrets", multiple=True, metavar="NAME", help="Pass on this shell's variable, as a secret."
)
@click.option("--mount", "mounts", multiple=True, metavar="STORAGE[/FOLDER]:PATH[:ro]")
@click.option("--output", metavar="STORAGE[/FOLDER]", help="Where $OUTPUT_DIR is made.")
@click.option("-d", "--detach", is_flag=True, help="Print the job's ID, instead of following its log.")
@with_options
def run(command: tuple[str, ...], detach: bool, options: Options, **given: Any) -> None:
    """Run COMMAND as a job, and follow it.

    \b
    trainshed run --pool a100 --image train:1 --code . -- python train.py
    Give COMMAND as one quoted argument to have the job's shell read it.
    """
    client = Client(progress=True)
    script = command[0] if len(command) == 1 else shlex.join(command)
    if len(command) > 1 and (variable := re.search(r"\$\{?\w+", script)):
        tell(
            f"Note: {variable[0]} reaches the program as it is. To expand it, quote the whole command as one."
        )
    resources = {name: given[name] for name in ("cpu", "memory", "accelerators") if given[name] is not None}
    pool, other_pools = _pools(client, given["pools"], given["federation"])
    task = {
        "pool": pool,
        "other_pools": other_pools,
        "instances": given["instances"],
        "flavor": given["flavor"],
        "resources": resources or None,
        "command": script,
        "mounts": [_mount(each) for each in given["mounts"]],
        "output": given["output"] and dict(zip(("storage", "path"), _place(given["output"]), strict=True)),
    }
    spec = {
        "name": _name(script),
        "kind": given["kind"]
        or ("pytorch" if given["instances"] > 1 or LAUNCHER.search(script) else "single"),
        "workspace": given["workspace"] or "",
        "env": dict(pair(each, "--env") for each in given["env"]),
        "secret_env": {name: _secret(name) for name in given["secrets"]},
        "min_instances": given["min_instances"],
        "federation": given["federation"],
        "split": given["split"],
        "tasks": [task],
    }
    start(client, spec, options, follow=not (detach or options.dry_run))


def _pools(client: Client, given: tuple[str, ...], federation: str | None) -> tuple[str | None, list[str]]:
    source = click.get_current_context().get_parameter_source("pools")
    if federation and source is not click.core.ParameterSource.COMMANDLINE:
        return None, []
    first, *others = re.findall(r"[^,\s]+", " ".join(given)) or [_only_pool(client)]
    return first, others


def _only_pool(client: Client) -> str:
    names = [pool["name"] for pool in client.api.rows("pools/")]
    if len(names) != 1:
        raise Failure(f"Choose a pool with --pool. You may use: {', '.join(names) or 'none'}.")
    return names[0]


def _name(script: str) -> str:
    """Return the name of the script that the command runs, or else of its program."""
    found = re.search(r"[\w.-]+(?=\.(?:py|sh)\b)", script) or re.search(r"[\w./-]+", script)
    return (PurePosixPath(found[0]).name[:100] if found else "") or "run"


def _place(text: str) -> tuple[str, str]:
    storage, folder = re.split(":?/|:|$", text, maxsplit=1)
    return storage, folder


def _mount(text: str) -> dict[str, Any]:
    if not (found := re.fullmatch(r"(.+):(/.*?)(:ro)?", text.strip())):
        raise Failure("--mount takes STORAGE:/PATH, as in datasets/imagenet:/data:ro.")
    storage, folder = _place(found[1])
    return {"storage": storage, "sub_path": folder, "path": found[2], "read_only": bool(found[3])}


def _secret(name: str) -> str:
    if "=" in name:
        raise Failure("--secret takes only a name, so that the value stays out of your shell's history.")
    if not os.environ.get(name):
        raise Failure(f"--secret: this shell does not export {name}.")
    return os.environ[name]
