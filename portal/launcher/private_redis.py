"""A Redis of the console's own: on a Unix socket, with nothing saved."""

import asyncio
import fcntl
import os
import shutil
from pathlib import Path

import click

from portal import paths


def redis_command(socket: Path, log: Path) -> list[str]:
    socket.parent.mkdir(mode=0o700, exist_ok=True)
    if socket.parent.stat().st_uid != os.getuid():  # Possible under /tmp.
        raise click.ClickException(f"{socket.parent} belongs to another user. Remove it, or set REDIS_URL.")
    options = {
        "port": 0,
        "unixsocket": socket,
        "unixsocketperm": 700,
        "save": "",
        "dir": socket.parent,
        "logfile": log,
        "loglevel": "warning",
    }
    program = shutil.which("redis-server") or shutil.which("valkey-server") or str(_fetched_redis())
    return [program, *(word for name, value in options.items() for word in (f"--{name}", str(value)))]


def _fetched_redis() -> Path:
    cache = paths.user_dir("XDG_CACHE_HOME", ".cache")
    cache.mkdir(parents=True, exist_ok=True)
    prefix = cache / "redis"
    with (cache / "redis.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            click.echo(f"Fetching Redis from conda-forge into {prefix}, this once.", err=True)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(prefix, cache / "downloads"))
            except Exception as error:  # py-rattler's errors share no base class.
                raise click.ClickException(
                    f"Could not fetch Redis: {error}\n"
                    "Install redis-server or valkey-server, or set REDIS_URL."
                ) from error
            (prefix / "complete").touch()
            shutil.rmtree(cache / "downloads", ignore_errors=True)
    return prefix / "bin" / "redis-server"


async def _install(prefix: Path, downloads: Path) -> None:
    import rattler  # Large, and needed once.

    packages = await rattler.solve(
        ["conda-forge"],
        ["redis-server"],
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, prefix, cache_dir=downloads, show_progress=False)
