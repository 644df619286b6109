"""The commands that run on the console's own machine."""

import gc
import os
import socket
import sys
from importlib import import_module

import click


def load_django() -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured

    os.environ["DJANGO_SETTINGS_MODULE"] = "portal.settings"
    try:
        django.setup()
    except (ImproperlyConfigured, OSError) as error:
        raise click.ClickException(str(error)) from error


def load_for_serving(*modules: str) -> None:
    load_django()
    for module in modules:
        import_module(module)
    tune_for_serving()


def tune_for_serving() -> None:
    """Tune Python for a process that lives long and must answer quickly."""
    from core.heap import keep_memory_flat

    # A collection stops every thread: spare it what never goes, and start fewer.
    gc.freeze()
    gc.set_threshold(10_000)
    # Beside a thread that computes, another waits this long after each query. The default is 5 ms.
    sys.setswitchinterval(0.001)
    keep_memory_flat()


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free one."
)
def up(port: int) -> None:
    """Run the whole console on this machine, until Ctrl-C."""
    from portal.launcher.web import listen

    listener = listen("127.0.0.1", port)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    os.environ.setdefault("TRAINSHED_PUBLIC_URL", address)
    load_django()
    from portal.launcher.up import run_console

    run_console(listener, address)


@click.command()
@click.argument("username")
@click.option("--name", default="command line", help="How the token is listed on the user's page.")
def token(username: str, name: str) -> None:
    """Print a new API token for a user."""
    load_django()
    from portal.launcher.installation import issue_token

    click.echo(issue_token(username, name))


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run a Django command, such as `changepassword admin`."""
    load_django()
    from django.core.management import execute_from_command_line

    execute_from_command_line(["trainshed manage", *arguments])


@click.group()
def serve() -> None:
    """Run one part of the console, for a deployment."""


@serve.command()
@click.option("--wait", default=0, help="Seconds to wait for a database that is still starting.")
def setup(wait: int) -> None:
    """Migrate the database, and create the admin if there is no user."""
    load_django()
    from portal.launcher.installation import prepare

    prepare(wait)


@serve.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--fd", type=int, hidden=True, help="A listening socket, inherited from `up`.")
def web(host: str, port: int, fd: int | None) -> None:
    """Serve the pages, the API and the WebSockets."""
    from portal.launcher.web import listen, run_web

    load_for_serving("portal.asgi", "portal.urls")
    run_web(listen(host, port) if fd is None else socket.socket(fileno=fd))


@serve.command()
@click.option("--threads", type=click.IntRange(1), default=16, show_default=True)
def worker(threads: int) -> None:
    """Run the Celery worker, which starts and stops jobs."""
    load_for_serving("jobs.tasks")
    from jobs.lifecycle.watchdog import Watchdog
    from portal.celery import run_worker

    Watchdog().start()
    run_worker(threads)


@serve.command()
@click.option("--name", default="", hidden=True, help="`up` gives each watcher the same, so that none waits.")
def watcher(name: str) -> None:
    """Follow the pools' pods and logs. Several watchers share the work."""
    load_for_serving("jobs.watcher.main")
    from jobs.watcher.main import run_watcher

    run_watcher(name)


COMMANDS = [up, token, manage, serve]
