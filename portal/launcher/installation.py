"""The database's first contents."""

import click
from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection

from accounts import audit
from accounts.bootstrap import ADMIN_NAME, ensure_admin
from accounts.models import Token, User
from pools.bootstrap import ensure_local_pool


def _connect() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise click.ClickException(f"Cannot open the database: {error}") from error


def prepare() -> None:
    _connect()
    call_command("migrate", verbosity=0, skip_checks=True)
    if password := ensure_admin():
        # At once: if a later step failed, the only copy would be lost.
        click.echo(f"Sign in as {ADMIN_NAME} with this password, shown only now: {password}")
    if settings.LOCAL_POOL:
        ensure_local_pool()


def issue_token(username: str, name: str) -> str:
    _connect()
    if User._meta.db_table not in connection.introspection.table_names():
        raise click.ClickException(
            f"No console has run with the data in {settings.DATA_DIR}. "
            "Run `trainshed up` first, or set TRAINSHED_DATA_DIR."
        )
    user = User.objects.filter(username__iexact=username.strip()).first()
    if user is None:
        raise click.ClickException(f"There is no user named {username!r}.")
    if not user.is_active:
        raise click.ClickException(f"The user {user.username} is disabled.")
    token, secret = Token.issue(user, name[:100])
    audit.record(user, "token.create", token.name, detail="trainshed token")
    return secret
