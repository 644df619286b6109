"""The commands that reach into running instances, and those that start TensorBoard or a notebook."""

import os
import stat
import sys
from contextlib import suppress
from typing import Any

import click

from trainshed import Client, Job
from trainshed.cli.completion import job_argument, jobs_argument
from trainshed.cli.output import Failure, json_option, plain, print_json, tell

rank_option = click.option("--rank", type=click.IntRange(0), default=0, help="The instance. Default: 0.")
image_option = click.option("--image", help="One that has the program. Default: the job's.")


@click.command("exec")
@job_argument
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
@rank_option
@click.option("-t/-T", "--tty/--no-tty", default=None, help="Default: if this is a terminal.")
@click.option("-n", "--no-stdin", is_flag=True, help="Do not pass on a pipe or a file.")
def exec_command(job: str, command: tuple[str, ...], rank: int, tty: bool | None, no_stdin: bool) -> None:
    """Run COMMAND in a running instance, or open a shell there, and exit as it does.

    Put -- before a COMMAND that has options.
    """
    from trainshed.cli.terminal import attach

    is_terminal = os.name == "posix" and sys.stdin.isatty() and sys.stdout.isatty()
    if tty and not is_terminal:
        raise Failure("--tty needs a terminal.")
    tty = is_terminal and not no_stdin if tty is None else tty
    stdin = not (tty or no_stdin) and (not command or not stat.S_ISCHR(os.fstat(0).st_mode))
    with Client().start(job, command, rank=rank, tty=tty, stdin=stdin) as running:
        attach(running, tty, stdin)
    sys.exit(running.exit_code)


@click.command("port-forward")
@job_argument
@click.argument("ports", metavar="[LOCAL:]PORT")
@rank_option
def port_forward(job: str, ports: str, rank: int) -> None:
    """Lead a port of this machine to an instance's, until Ctrl-C.

    PORT is a number, or the name of one of the job's ports. LOCAL is the same unless given.
    With 0, a free one is picked.
    """
    client = Client()
    found, (local, _colon, remote) = client.job(job), ports.rpartition(":")
    port = _number(remote) if remote.isdecimal() else _named_port(client, found, remote)
    local_port = _number(local) if local else port
    try:
        forwarder = client.port_forward(found, port, local_port=local_port, rank=rank)
    except OSError as error:
        raise Failure(f"Cannot listen on port {local_port}: {error.strerror}. Try 0:{port}.") from error
    with forwarder, suppress(KeyboardInterrupt):
        click.echo(f"127.0.0.1:{forwarder.port}")
        tell(f"Forwarding to port {port} of {found.name}. Ctrl-C ends it.")
        forwarder.serve_forever()


def _number(text: str) -> int:
    if not (text.isdecimal() and len(text) <= 5 and int(text) < 2**16):
        raise Failure(f"{text!r} is not a port's number.")
    return int(text)


def _named_port(client: Client, job: Job, name: str) -> int:
    ports = {
        each["name"]: each["port"] for each in client.api.call("GET", f"{client.path(job)}ports/")["ports"]
    }
    if name.lower() not in ports:
        raise Failure(f"The job has no port {name!r}. Its named ports: {', '.join(ports) or 'none'}.")
    return ports[name.lower()]


@click.command()
@jobs_argument
@image_option
@json_option
def tensorboard(names: tuple[str, ...], image: str | None, as_json: bool) -> None:
    """Start TensorBoard on jobs' output folders, and print its address."""
    client = Client()
    _start_app(
        client, "tensorboards/", {"jobs": [client.job_id(name) for name in names], "image": image}, as_json
    )


@click.command()
@job_argument
@click.option("--kind", type=click.Choice(["notebook", "code-server"], case_sensitive=False))
@image_option
@json_option
def notebook(job: str, kind: str | None, image: str | None, as_json: bool) -> None:
    """Start a notebook with a job's image, code and mounts, and print its address."""
    client = Client()
    _start_app(client, "notebooks/", {"job": client.job_id(job), "kind": kind, "image": image}, as_json)


def _start_app(client: Client, route: str, request: dict[str, Any], as_json: bool) -> None:
    app = client.api.call("POST", route, json={name: value for name, value in request.items() if value})
    if as_json:
        print_json(app)
    else:
        click.echo(plain(app["open_url"]))
        tell(f"It is the job {app['id']}, which stops by itself when it is idle.")
