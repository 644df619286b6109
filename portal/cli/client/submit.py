import json
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import click

from portal.cli.client.api import Api, job_path
from portal.cli.client.archive import pack
from portal.cli.client.follow import LogReader, follow_to_the_end
from portal.cli.client.output import Failure, describe, json_option, print_json, tell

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


@contextmanager
def _packed(folder: Path, verb: str) -> Iterator[dict[str, Any]]:
    """Yield the `files` of a request."""
    with tempfile.TemporaryFile() as archive:
        count = pack(folder, archive)
        archive.flush()  # httpx asks the file system for its size.
        tell(f"{verb} {count} file{'s' * (count != 1)} ({archive.tell() / 1e6:.1f} MB packed) from {folder}")
        yield {"file": (f"{folder.resolve().name}.tar.gz", archive)}


def _upload(api: Api, folder: Path, workspace: str) -> str:
    with _packed(folder, "Uploading") as files:
        fields = {"unwrap": "false"} | ({"workspace": workspace} if workspace else {})
        return api.call("POST", "uploads/", files=files, data=fields)["id"]


def _check(api: Api, spec: dict[str, Any], folder: Path | None) -> dict[str, Any]:
    if not folder:
        return api.call("POST", "jobs/check/", json=spec)
    spec = spec | {"tasks": [task | {"code": None} for task in spec["tasks"]]}
    report = api.call("POST", "jobs/check/", json=spec)
    if not report["errors"]:
        with _packed(folder, "Would upload") as files:
            fields = {"unwrap": "false", "spec": json.dumps(spec)}
            of_code = api.call("POST", "uploads/check/", files=files, data=fields)
        tell("The manifests leave the code out.")
        report |= {name: report[name] + of_code[name] for name in ("errors", "warnings")}
    return report


def _preview(api: Api, spec: dict[str, Any], folder: Path | None, as_json: bool) -> None:
    import yaml

    report = _check(api, spec, folder)
    for warning in report["warnings"]:
        tell(f"Warning: {describe(warning)}")
    if report["errors"]:
        raise Failure(errors=report["errors"])
    if as_json:
        print_json({"spec": spec, **report})
    else:
        click.echo(yaml.safe_dump_all(report["manifests"], sort_keys=False, allow_unicode=True), nl=False)
        tell("The job passes its checks. Nothing was created.")


def _checked_key(context: click.Context, parameter: click.Parameter, key: str | None) -> str:
    key = (key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise click.BadParameter("use printable ASCII, since it travels in a header.")
    return key or secrets.token_hex(16)  # Our own retries need one too.


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--pool", help="Run there, whatever the file says.")
@click.option("--workspace", help="Needed if you have several, and the file names none.")
@click.option("--name", help="Replaces the file's.")
@click.option("--image", help="Replaces the file's. An sbatch script has none.")
@click.option(
    "--code",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Upload this folder as the job's code.",
)
@click.option("--dry-run", is_flag=True, help="Check the job and print its manifests. Creates nothing.")
@click.option("-f", "--follow", is_flag=True, help="Print the log, and exit with the job's result.")
@click.option("--idempotency-key", callback=_checked_key, help="Repeating a key gives the first job again.")
@json_option
def submit(
    file: IO[bytes],
    code: Path | None,
    dry_run: bool,
    follow: bool,
    idempotency_key: str,
    as_json: bool,
    **choices: str | None,
) -> None:
    """Submit a Trainshed spec, a Kubernetes or operator manifest, or an sbatch script. FILE may be -."""
    if dry_run and follow:
        raise click.UsageError("--dry-run starts nothing to --follow.")
    api = Api.logged_in()
    spec = _import(api, _read(file), {name: value for name, value in choices.items() if value})
    if dry_run:
        _preview(api, spec, code, as_json)
        return
    if code:
        upload = _upload(api, code, spec.get("workspace", ""))
        for task in spec["tasks"]:
            task["code"] = {"source": "upload", "upload": upload}

    job = api.call("POST", "jobs/", json=spec, headers={"Idempotency-Key": idempotency_key})
    for warning in job["warnings"]:
        tell(f"Warning: {describe(warning)}")
    tell(f"Submitted {job['name']}: {api.url}/{job_path(job['id'])}")
    if follow:
        follow_to_the_end(LogReader(api, job["id"], {}, as_json))
    elif as_json:
        print_json(job)
    else:
        click.echo(job["id"])


def _import(api: Api, text: str, choices: dict[str, str]) -> dict[str, Any]:
    place = {name: choices[name] for name in ("pool", "workspace") if name in choices}
    imported = api.call("POST", "jobs/import/", json={"text": text, **place})
    for note in imported["notes"]:
        tell(f"Note: {note}")
    spec = imported["spec"] | {name: choices[name] for name in ("name", "workspace") if name in choices}
    if "image" in choices:
        for task in spec["tasks"]:
            task["image"] = choices["image"]
    return spec
