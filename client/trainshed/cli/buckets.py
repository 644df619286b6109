"""The command with which a site admin adds a bucket, or renews its keys."""

import os
from typing import IO, Any
from urllib.parse import quote

import click

from trainshed import Client
from trainshed.cli.completion import complete_pool
from trainshed.cli.output import Failure, json_option, plain, print_json

KEY_VARIABLES = {
    "access_key": "AWS_ACCESS_KEY_ID",
    "secret_key": "AWS_SECRET_ACCESS_KEY",
    "session_token": "AWS_SESSION_TOKEN",
}


@click.command()
@click.argument("pool", shell_complete=complete_pool)
@click.argument("name")
@click.option("--bucket", help="Its name at the service.")
@click.option("--scheme", type=click.Choice(["s3", "obs", "oss"], case_sensitive=False))
@click.option("--endpoint")
@click.option("--cluster-endpoint", help="Where the pool's pods reach it, if that differs.")
@click.option("--region")
@click.option("--addressing", type=click.Choice(["auto", "path", "virtual", "domain"], case_sensitive=False))
@click.option("--ca-file", type=click.File(errors="replace"), help="A private authority's certificate.")
@click.option("--keys-from-env", is_flag=True, help=f"Store {', '.join(KEY_VARIABLES.values())}.")
@click.option("--workspace", "workspaces", multiple=True, help="Grant it to these, and to no others.")
@click.option("--read-only/--writable", default=None)
@json_option
def bucket(
    pool: str, name: str, ca_file: IO[str] | None, keys_from_env: bool, as_json: bool, **settings: Any
) -> None:
    """Add a bucket to a pool's storage, or change the settings that you give."""
    given = {field: value for field, value in settings.items() if value not in (None, ())}
    if ca_file:
        given["ca_certificate"] = ca_file.read()
    if keys_from_env:
        given |= {field: os.environ.get(variable, "") for field, variable in KEY_VARIABLES.items()}
        if not (given["access_key"] and given["secret_key"]):
            raise Failure("--keys-from-env needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    api, path = Client().api, f"pools/{quote(pool, safe='')}/storage/"
    stored = next((each for each in api.rows(path) if each["name"].lower() == name.lower()), None)
    if stored is None:
        saved = api.call("POST", path, json=given | {"name": name, "type": "bucket"})
    elif stored["type"] == "bucket":
        saved = api.call("PATCH", f"{path}{stored['name']}/", json=given)
    else:
        raise Failure(f"The storage {name} is not a bucket.")
    if as_json:
        print_json(saved)
    else:
        click.echo(plain(f"{saved['name']} {saved['scheme']}://{saved['bucket']}/"))
