"""The host name of a port: NAME-RANK-JOB, under TRAINSHED_PORTS_DOMAIN or under localhost."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from django.conf import settings
from django.http.request import split_domain_port

from jobs.planning.plan import JOB_ID_PATTERN
from jobs.planning.spec.values import PORT_NAME_PATTERN

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
HOST = re.compile(rf"({PORT_NAME_PATTERN})-(0|[1-9][0-9]{{0,3}})-({JOB_ID_PATTERN})\.(.+)")


class PortName(NamedTuple):
    job_id: str
    rank: int
    name: str


def scheme() -> str:
    return urlsplit(settings.PUBLIC_URL).scheme


def port_at(host: str) -> PortName | None:
    """Return the port that a Host header names, or None if it is the console's."""
    found = HOST.fullmatch(split_domain_port(host)[0])
    if found and found[4] == (split_domain_port(settings.PORTS_DOMAIN)[0] or "localhost"):
        return PortName(found[3], int(found[2]), found[1])
    return None


def origin_of(port: PortName, console_host: str) -> str | None:
    """Return where a browser that has reached the console at `console_host` finds the port, if anywhere.

    Browsers resolve every name under localhost themselves, so that also works through an SSH tunnel.
    """
    domain = settings.PORTS_DOMAIN
    name, number = split_domain_port(console_host)
    if not domain and name in LOOPBACK_HOSTS:
        domain = _with_port("localhost", number)
    return f"{scheme()}://{port.name}-{port.rank}-{port.job_id}.{domain}" if domain else None


def console_origin(port_host: str) -> str:
    """Return where a browser that has reached a port at `port_host` finds the console."""
    if settings.PORTS_DOMAIN:
        return settings.PUBLIC_URL
    name = split_domain_port(urlsplit(settings.PUBLIC_URL).netloc)[0]
    host = _with_port(name if name in LOOPBACK_HOSTS else "localhost", split_domain_port(port_host)[1])
    return f"{scheme()}://{host}"


def _with_port(name: str, number: str) -> str:
    return f"{name}:{number}" if number else name
