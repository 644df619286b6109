"""What `run`, `submit`, `clone` and `sweep` share: their options, the dry run, and the submission."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from trainshed import Client, Job
from trainshed.cli.completion import complete_job
from trainshed.cli.experiments import print_trials
from trainshed.cli.follow import EXIT_CODES, INTERRUPTED, follow_to_the_end
from trainshed.cli.output import Failure, describe, json_option, print_json, tell
from trainshed.cli.overrides import pair, set_value

Spec = dict[str, Any]


@dataclass
class Options:
    name: str | None
    image: str | None
    code: Path | None
    labels: tuple[str, ...]
    parameters: tuple[str, ...]
    after: tuple[str, ...]
    assignments: tuple[str, ...]
    dry_run: bool
    key: str
    as_json: bool


def _checked_key(context: click.Context, parameter: click.Parameter, key: str | None) -> str:
    key = (key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise click.BadParameter("use printable ASCII, since it travels in a header.")
    return key


OPTIONS = [
    click.option("--name"),
    click.option("--image"),
    click.option(
        "--code",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Upload this folder as the job's code.",
    ),
    click.option("-l", "--label", "labels", multiple=True, metavar="NAME[=VALUE]"),
    click.option(
        "-p", "--param", "parameters", multiple=True, metavar="NAME=VALUE", help="A variable that lists show."
    ),
    click.option(
        "--after",
        multiple=True,
        metavar="JOB[:ended|:failed]",
        shell_complete=complete_job,
        help="Wait until that job has succeeded.",
    ),
    click.option(
        "--set",
        "assignments",
        multiple=True,
        metavar="PATH=VALUE",
        help="Any field, as in tasks.0.instances=4.",
    ),
    click.option("--dry-run", is_flag=True, help="Run the checks and print the manifests. Creates nothing."),
    click.option(
        "--idempotency-key", "key", callback=_checked_key, help="Repeating a key gives the first job again."
    ),
    json_option,
]
follow_option = click.option("-f", "--follow", is_flag=True, help="Print the log, and exit with the result.")


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared options, as its argument `options`."""

    @wraps(command)
    def gathered(**given: Any) -> None:
        command(options=Options(*(given.pop(each.name) for each in fields(Options))), **given)

    for option in reversed(OPTIONS):
        option(gathered)
    return gathered


def start(
    client: Client,
    spec: Spec,
    options: Options,
    follow: bool,
    sweep: Spec | None = None,
    original: Job | None = None,
) -> None:
    """Apply the options to the spec, and submit it: as a sweep, if there are settings for one."""
    if options.dry_run and follow:
        raise click.UsageError("--dry-run starts nothing to --follow.")
    _apply(client, options, spec)
    if options.dry_run:
        _preview(client, spec, options, sweep, original)
    elif sweep is not None:
        _start_sweep(client, spec, options, follow, sweep)
    else:
        job = client.submit(spec, code=options.code, key=options.key, secrets_from=original or "")
        _warn(job.data)
        tell(f"Submitted {job.name}: {client.api.url}/{client.path(job)}")
        if follow:
            follow_to_the_end(client, job, {}, options.as_json)
        _print_started(job.data, options)


def _apply(client: Client, options: Options, spec: Spec) -> None:
    if options.name:
        spec["name"] = options.name
    for task in spec["tasks"] if options.image else ():
        task["image"] = options.image
    for name, _equals, value in (each.partition("=") for each in options.labels):
        spec.setdefault("labels", {})[name.strip().lower()] = value
    for name, value in (pair(each, "--param") for each in options.parameters):
        spec.setdefault("parameters", {})[name] = value
    if options.after:
        spec["after"] = [_earlier(client, each) for each in options.after]
    for assignment in options.assignments:
        set_value(spec, assignment)


def _earlier(client: Client, text: str) -> dict[str, str]:
    name, _colon, when = text.rpartition(":")
    if when.strip().lower() not in ("succeeded", "failed", "ended") or not name:
        name, when = text, "succeeded"
    return {"job": client.job_id(name), "when": when}


def _start_sweep(client: Client, spec: Spec, options: Options, follow: bool, settings: Spec) -> None:
    sweep = client.sweep(spec, code=options.code, key=options.key, **settings)
    _warn(sweep.data)
    tell(f"Submitted {sweep.data['trial_count']} trials of {sweep.name}: {client.api.url}/sweeps/{sweep.id}/")
    if not follow:
        return _print_started(sweep.data, options)
    try:
        sweep = client.wait_for_sweep(sweep)
    except KeyboardInterrupt:
        tell(f"The sweep goes on. To end it: trainshed stop --sweep {sweep.id}")
        sys.exit(INTERRUPTED)
    print_trials(client, sweep, options.as_json)
    sys.exit(EXIT_CODES[sweep.state])


def _print_started(started: dict[str, Any], options: Options) -> None:
    if options.as_json:
        print_json(started)
    else:
        click.echo(started["id"])


def _warn(reply: dict[str, Any]) -> None:
    for warning in reply["warnings"]:
        tell(f"Warning: {describe(warning)}")


def _preview(client: Client, spec: Spec, options: Options, sweep: Spec | None, original: Job | None) -> None:
    import yaml

    from trainshed.uploads import check_code

    checked = spec | {"tasks": [task | {"code": None} for task in spec["tasks"]]} if options.code else spec
    if sweep is None:
        report = client.api.call(
            "POST", "jobs/check/", json=checked, params={"secrets_from": original.id} if original else {}
        )
    else:
        report = client.api.call("POST", "sweeps/check/", json=sweep | {"spec": checked})
    if options.code and not report["errors"]:
        of_code = check_code(client.api, options.code, checked)
        tell("The manifests leave the code out.")
        report |= {name: report[name] + of_code[name] for name in ("errors", "warnings")}
    _warn(report)
    if report["errors"]:
        raise Failure(errors=report["errors"])
    if options.as_json:
        print_json({"spec": spec, **report})
    else:
        click.echo(yaml.safe_dump_all(report["manifests"], sort_keys=False, allow_unicode=True), nl=False)
        subject = "job" if sweep is None else f"sweep of {report['trial_count']} trials"
        tell(f"The {subject} passes its checks. Nothing was created.")
