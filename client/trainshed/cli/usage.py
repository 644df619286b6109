"""The command for the usage report."""

from decimal import Decimal
from typing import Any

import click

from trainshed import Client
from trainshed.cli.output import Failure, json_option, print_json, print_table, tell

HEADINGS = ("ACCELERATOR-HOURS", "JOBS", "MEDIAN WAIT", "IDLE", "MEASURED", "COST", "UNPRICED HOURS")


@click.command()
@click.option("--month", metavar="YYYY-MM", help="Default: this month.")
@click.option("--since", metavar="YYYY-MM", help="The first of several months.")
@click.option("--until", metavar="YYYY-MM", help="The last of them. Default: this month.")
@click.option("--workspace")
@click.option("--member", help="A username.")
@click.option("--pool")
@click.option(
    "--group-by",
    multiple=True,
    help="Any of month, workspace, member and pool, with commas. Default: month,workspace.",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@json_option
def usage(as_csv: bool, as_json: bool, **options: Any) -> None:
    """Report use, waits, idle share and cost by month."""
    if as_csv and as_json:
        raise Failure("Give either --csv or --json.")
    api, query = Client().api, {name: value for name, value in options.items() if value}
    if as_csv:
        with api.stream("GET", "usage/", params=query | {"format": "csv"}) as response:
            click.echo(response.read(), nl=False)
        return
    report = api.call("GET", "usage/", params=query)
    months = " to ".join(dict.fromkeys([report["since"], report["until"]]))
    if as_json:
        print_json(report)
    elif report["rows"]:
        groups = report["group_by"]
        rows = [[*(row[name] or "(deleted)" for name in groups), *_figures(row)] for row in report["rows"]]
        total = ["TOTAL", *[""] * (len(groups) - 1), *_figures(report["total"])]
        print_table([[*map(str.upper, groups), *HEADINGS], *rows, total])
        tell(f"{months}, in {report['time_zone']}. A ? is unknown. The cost leaves out the unpriced hours.")
    else:
        tell(f"Nothing ran in {months}.")


def _figures(row: dict[str, Any]) -> list[str]:
    wait, idle, measured = row["median_wait_seconds"], row["idle_share"], row["measured_share"]
    return [
        f"{row['card_hours']:.1f}",
        str(row["jobs"]),
        "-" if wait is None else f"{wait // 3600:.0f}:{wait // 60 % 60:02.0f}:{int(wait % 60):02}",
        "-" if measured is None else "?" if idle is None else f"{idle:.0%}",
        "-" if measured is None else f"{measured:.0%}",
        "?" if row["cost"] is None else f"{Decimal(row['cost']):.2f}",
        f"{row['unpriced_instance_hours']:.2f}",
    ]
