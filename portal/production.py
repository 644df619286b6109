"""What a deployment's settings must be. TRAINSHED_PRODUCTION turns these rules on."""

from collections.abc import Callable, Iterator
from urllib.parse import urlsplit


def unsafe_settings(variable: Callable[[str], str], debug: bool, local_pool: bool) -> Iterator[str]:
    key = variable("TRAINSHED_SECRET_KEY")
    if len(key) < 50 or len(set(key)) < 5:
        yield "TRAINSHED_SECRET_KEY needs 50 random characters, such as `openssl rand -hex 32` prints."
    if not variable("TRAINSHED_ENCRYPTION_KEYS"):
        yield "TRAINSHED_ENCRYPTION_KEYS needs a key, such as `openssl rand -base64 32` prints."
    if not variable("DATABASE_URL").startswith("postgres"):
        yield "DATABASE_URL must name a PostgreSQL database."
    if not variable("REDIS_URL"):
        yield "REDIS_URL must be set."
    public = urlsplit(variable("TRAINSHED_PUBLIC_URL"))
    if public.scheme != "https" and public.hostname not in ("localhost", "127.0.0.1"):
        yield "TRAINSHED_PUBLIC_URL must begin with https://, unless it is on localhost."
    if "*" in variable("TRAINSHED_ALLOWED_HOSTS"):
        yield "TRAINSHED_ALLOWED_HOSTS must name each host, without *."
    if debug:
        yield "TRAINSHED_DEBUG must be off: its error pages show secrets."
    if local_pool:
        yield "TRAINSHED_LOCAL_POOL must be off: local jobs could read the console's keys."
