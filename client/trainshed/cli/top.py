"""The command that shows what a job's instances use."""

import time
from datetime import datetime
from typing import Any

import click

from trainshed import Client
from trainshed.cli.completion import job_argument
from trainshed.cli.output import json_option, plain, print_json, print_table, tell

REFRESH_SECONDS = 10
GIB = 1024**3


@click.command()
@job_argument
@click.option("--attempt", type=click.IntRange(1))
@click.option("-w", "--watch", is_flag=True, help="Show it again every 10 seconds, until the attempt ends.")
@json_option
def top(job: str, attempt: int | None, watch: bool, as_json: bool) -> None:
    """Show the CPU, memory and accelerators that a job uses."""
    client = Client()
    path, query = f"{client.path(job)}usage/", {"last": 1} | ({"attempt": attempt} if attempt else {})
    while True:
        usage = client.api.call("GET", path, params=query)
        if as_json:
            print_json(usage)
        else:
            _print_usage(usage)
        if usage["ended"] or not watch:
            return
        time.sleep(REFRESH_SECONDS)
        click.clear()


def _print_usage(usage: dict[str, Any]) -> None:
    if any(each["samples"] for each in usage["instances"]):
        unit = usage["unit"].upper()
        head = ["RANK", "ROLE", "TIME", "CPU", "THROTTLED", "MEMORY (GiB)"]
        if any(each["requested"]["accelerators"] for each in usage["instances"]):
            head += [f"{unit} USE (%)", f"{unit} MEMORY (GiB)", "POWER (W)"]
        print_table([head, *(_row(each)[: len(head)] for each in usage["instances"])])
    else:
        tell("Nothing was measured." if usage["ended"] else "Nothing has been measured yet.")
    for remark in (*usage["findings"], *usage["suggested_sizes"]):
        click.echo(plain(remark["sentence"]))


def _row(instance: dict[str, Any]) -> list[str]:
    sample, asked = (instance["samples"] or [{}])[-1], instance["requested"]
    accelerators = sample.get("accelerators") or [{}] * asked["accelerators"]
    throttled = sample.get("cpu_throttled")

    def of_each(name: str, scale: int = 1, digits: int = 0) -> str:
        return " ".join(_number(each.get(name), scale, digits) for each in accelerators) or "-"

    return [
        instance["rank"],
        instance["role"],
        f"{datetime.fromisoformat(sample['time']).astimezone():%H:%M:%S}" if sample else "?",
        _against(sample.get("cpu_cores"), sample.get("cpu_limit") or asked["cpu_cores"], 1),
        "?" if throttled is None else f"{throttled:.0%}",
        _against(sample.get("memory_bytes"), sample.get("memory_limit_bytes") or asked["memory_bytes"], GIB),
        of_each("utilization"),
        of_each("memory_bytes", GIB, 1),
        of_each("power_watts"),
    ]


def _number(value: float | None, scale: int, digits: int) -> str:
    return "?" if value is None else f"{value / scale:.{digits}f}"


def _against(used: float | None, limit: float | None, scale: int) -> str:
    return _number(used, scale, 2) + (f" / {limit / scale:.3g}" if limit else "")
