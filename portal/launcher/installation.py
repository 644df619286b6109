"""The database's first contents."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import click
from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.db import OperationalError, connection, transaction

from accounts import audit
from accounts.bootstrap import ADMIN_NAME, ensure_admin
from accounts.models import Token, User
from pools.bootstrap import ensure_local_pool

SETUP_LOCK = 0x7472_6169_6E  # Any number, the same in every process.


def _connect(patience: float = 0) -> None:
    deadline = time.monotonic() + patience
    while True:
        try:
            return connection.ensure_connection()
        except OperationalError as error:
            if time.monotonic() > deadline:
                raise click.ClickException(f"Cannot open the database: {error}") from error
            time.sleep(1)


def prepare(patience: float = 0) -> None:
    _connect(patience)
    with _taking_turns() if connection.vendor == "postgresql" else nullcontext():
        call_command("migrate", verbosity=0, skip_checks=True)
        _create_admin()
        ensure_local_pool()
    connection.close()


@contextmanager
def _taking_turns() -> Iterator[None]:
    # Every pod prepares the database as it starts. A pooled connection would keep its lock when closed.
    connection.cursor().execute("SELECT pg_advisory_lock(%s)", [SETUP_LOCK])
    yield
    connection.cursor().execute("SELECT pg_advisory_unlock(%s)", [SETUP_LOCK])


@transaction.atomic
def _create_admin() -> None:
    generated = ensure_admin()
    if generated and settings.FIRST_ADMIN_PASSWORD:
        admin = User.objects.get(username=ADMIN_NAME)
        try:
            validate_password(settings.FIRST_ADMIN_PASSWORD, admin)
        except ValidationError as error:
            raise click.ClickException(f"TRAINSHED_ADMIN_PASSWORD: {' '.join(error.messages)}") from None
        admin.set_password(settings.FIRST_ADMIN_PASSWORD)
        admin.save()
    elif generated:
        # At once: if a later step failed, the only copy would be lost.
        click.echo(f"Sign in as {ADMIN_NAME} with this password, shown only now: {generated}")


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
