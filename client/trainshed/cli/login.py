import sys

import click

from trainshed import Client, credentials
from trainshed.cli.output import Failure, json_option, plain, print_json, tell


@click.command()
@click.argument("url", envvar="TRAINSHED_URL", default="http://127.0.0.1:8000")
@click.option("--token", envvar="TRAINSHED_TOKEN", help="Otherwise asked for, or read from a pipe.")
@json_option
def login(url: str, token: str | None, as_json: bool) -> None:
    """Check a token with the console at URL, and keep both."""
    url = credentials.console_url(url)
    if token is None and sys.stdin.isatty():
        tell(f"Make a token at {url}/account/tokens/")
        token = click.prompt("Token", hide_input=True, err=True)
    login = credentials.Login(url, credentials.clean_token(token or sys.stdin.readline()))
    user = Client(login.url, login.token).api.call("GET", "me/")
    try:
        credentials.save(login)
    except OSError as error:
        raise Failure(f"Cannot write {credentials.saved_file()}: {error.strerror}") from error
    if as_json:
        print_json({"url": url, **user})
    else:
        click.echo(plain(f"Logged in to {url} as {user['username']}."))


@click.command()
@json_option
def logout(as_json: bool) -> None:
    """Forget the kept token. It stays valid until it is revoked in the console."""
    credentials.saved_file().unlink(missing_ok=True)
    click.echo("{}" if as_json else "Logged out.")
