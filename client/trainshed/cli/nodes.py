"""The commands for a pool's faulty nodes. They are for site admins."""

import time
from typing import Any
from urllib.parse import quote

import click

from trainshed import Client
from trainshed.cli.completion import complete_pool
from trainshed.cli.output import Failure, json_option, local_time, print_json, print_table, tell

POLL_SECONDS = 2


def _path(pool: str) -> str:
    return f"pools/{quote(pool.strip(), safe='')}/node-health/"


@click.group()
def nodes() -> None:
    """See, test and reopen a pool's faulty nodes."""


@nodes.command()
@click.argument("pool", shell_complete=complete_pool)
@json_option
def faults(pool: str, as_json: bool) -> None:
    """List the nodes that have had faults."""
    found = Client().api.call("GET", _path(pool))["nodes"]
    if as_json:
        print_json(found)
    elif found:
        print_table([("NODE", "STATE", "FAULTS", "LATEST", "REASON"), *map(_row, found)])
    else:
        tell("No node has had a fault in the last 90 days.")


def _row(node: dict[str, Any]) -> tuple[object, ...]:
    latest: dict[str, Any] = next(iter(node["faults"]), {})
    state = (
        "quarantined" if node["closed"] else "quarantined, but open" if node["quarantined_since"] else "open"
    )
    return (
        node["name"],
        state,
        node["fault_count"],
        local_time(latest.get("at")),
        node["reason"] or latest.get("reason"),
    )


@nodes.command()
@click.argument("pool", shell_complete=complete_pool)
@click.argument("names", metavar="[NODE]...", nargs=-1)
@json_option
def test(pool: str, names: tuple[str, ...], as_json: bool) -> None:
    """Test these nodes, or all. The exit code is 1 if one is faulty or slow."""
    api = Client().api
    started = api.call("POST", f"{_path(pool)}test/", json={"nodes": names})
    tell(f"Testing {', '.join(node['name'] for node in started['nodes'])}.")
    while not started["finished_at"]:
        time.sleep(POLL_SECONDS)
        latest = {each["id"]: each for each in api.call("GET", _path(pool))["tests"]}
        if (started := latest.get(started["id"])) is None:
            raise Failure(
                "Newer tests have taken its place in the list. `trainshed nodes faults` shows what it found."
            )
    if as_json:
        print_json(started)
    else:
        print_table(
            [
                ("NODE", "RESULT", "DETAIL"),
                *((each["name"], each["result"], each["detail"]) for each in started["nodes"]),
            ]
        )
    if any(each["result"] in ("failed", "slow") for each in started["nodes"]):
        raise SystemExit(1)


@nodes.command()
@click.argument("pool", shell_complete=complete_pool)
@click.argument("node")
def reopen(pool: str, node: str) -> None:
    """Let a node take everyone's jobs again."""
    Client().api.call("POST", f"{_path(pool)}reopen/", json={"node": node})
    tell(f"{node} takes new jobs again.")
