import secrets
from functools import cache

from pools.models import Installation


@cache
def installation_id() -> str:
    """Return this installation's ID. The first call in a process reads the database."""
    row, _created = Installation.objects.get_or_create(pk=1, defaults={"identifier": secrets.token_hex(6)})
    return row.identifier
