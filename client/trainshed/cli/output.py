"""Results go to stdout, as text or JSON; everything else goes to stderr."""

import json
import logging
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import IO, Any

import click

from trainshed.errors import describe as describe_finding

STATE_COLOURS = {"running": "cyan", "succeeded": "green", "failed": "red", "unreachable": "red"}
JSON_WANTED = "trainshed.json"


def _remember_json(context: click.Context, parameter: click.Parameter, wanted: bool) -> bool:
    context.meta[JSON_WANTED] = wanted
    return wanted


json_option = click.option("--json", "as_json", is_flag=True, callback=_remember_json, help="Print JSON.")


class Failure(click.ClickException):
    """With --json, it is printed in the shape of the API's errors."""

    exit_code = 2  # 1 means that a followed job failed.

    def __init__(self, message: str = "", errors: Sequence[dict[str, str]] = ()) -> None:
        self.errors = list(errors) or [{"field": "", "message": message}]
        self.as_json = click.get_current_context().meta.get(JSON_WANTED, False)
        super().__init__("\n       ".join(map(describe, self.errors)))

    def show(self, file: IO[Any] | None = None) -> None:
        if self.as_json:
            print_json({"errors": self.errors})
        super().show(file)


def plain(value: object) -> str:
    """Put others' text on one line, without control codes that could command the terminal."""
    text = "" if value is None else str(value)
    return "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in text)


def describe(finding: dict[str, str]) -> str:
    return plain(describe_finding(finding))


def tell(text: str) -> None:
    click.echo(plain(text), err=True)


class Notices(logging.Handler):
    """Prints what the client logs."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def figure(value: object) -> object:
    return "-" if value is None else f"{value:.5g}" if isinstance(value, float) else value


def print_json(value: object) -> None:
    click.echo(json.dumps(value, ensure_ascii=False))


def local_time(stamp: str | None) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}" if stamp else ""


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _coloured(text: str) -> str:
    return click.style(text, fg=STATE_COLOURS[text]) if text in STATE_COLOURS else text


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[plain(value) for value in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            _coloured(text) + " " * (width - _width(text)) for text, width in zip(row, widths, strict=True)
        )
        click.echo("  ".join(padded).rstrip())
