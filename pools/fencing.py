"""Tells whether this console's database is the latest that has started jobs in a namespace.

A ConfigMap there holds a token, which changes before each job starts. A restored backup, or a copy of the
database, has the same installation ID but lacks the newer token.
"""

import secrets
import threading
from dataclasses import dataclass, field
from http import HTTPStatus

from core.languages import gettext as _
from pools import labels
from pools.installation import installation_id
from pools.kube import KubeClient, Refused, Unreachable
from pools.models import FencingToken

TRIES = 5


class Superseded(Unreachable):
    """The console must leave the pool alone until an admin takes it over."""

    def __init__(self) -> None:
        super().__init__(
            _(
                "This console's database is a restored backup or a copy, and a newer one has started jobs "
                "here. Nothing is started, stopped or deleted until a site admin takes over."
            )
        )


def config_map_name() -> str:
    return f"trainshed-{installation_id()}"


def is_ours(config_map: dict) -> bool:
    return FencingToken.objects.filter(pk=_token(config_map)).exists()


def verify(cluster: KubeClient) -> dict | None:
    """Return the ConfigMap, or None if no job has been started here. Raises `Superseded`."""
    current, earlier = _read(cluster), None
    while current and not is_ours(current):
        if current == earlier:
            raise Superseded
        current, earlier = _read(cluster), current  # Another worker may have just replaced it.
    return current


@dataclass
class _Rotations:
    """Of one namespace's token, by this process."""

    turn: threading.Lock = field(default_factory=threading.Lock)
    begun: int = 0
    last_done: int = 0  # Its number among those begun.


_rotations: dict[tuple[int, str], _Rotations] = {}


def rotate(cluster: KubeClient, take_over: bool = False) -> None:
    """Replace the token. Raises `Superseded`, unless it is to take over.

    Threads that ask together share one replacement, which begins after all of them have asked.
    """
    rotations = _rotations.setdefault((cluster.pool.pk, cluster.namespace), _Rotations())
    begun_before = rotations.begun
    if not rotations.turn.acquire(timeout=cluster.timeout):
        raise Unreachable(_("No answer came in time."))
    try:
        if take_over or rotations.last_done <= begun_before:
            rotations.begun += 1
            _replace_token(cluster, take_over)
            rotations.last_done = rotations.begun
    finally:
        rotations.turn.release()


def _replace_token(cluster: KubeClient, take_over: bool) -> None:
    for _try in range(TRIES):
        current = _read(cluster) if take_over else verify(cluster)
        # Stored first, so that a crash leaves no token in the cluster that the database lacks.
        token = FencingToken.objects.create(value=secrets.token_hex(16))
        try:
            _swap(cluster, current, token.value)
        except Refused as refusal:
            if refusal.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                token.delete()
            if refusal.status != HTTPStatus.CONFLICT:
                raise
        else:
            FencingToken.objects.filter(pk=_token(current or {})).delete()
            return
    verify(cluster)  # Other workers have replaced it meanwhile, which does as well.


def yield_to_unknown(cluster: KubeClient) -> None:
    """Write a token that no database has, for jobs that were started before there was one."""
    _swap(cluster, None, "unknown")


def remove(cluster: KubeClient) -> None:
    if verify(cluster):
        cluster.delete("v1", "ConfigMap", config_map_name())


def _read(cluster: KubeClient) -> dict | None:
    return cluster.get("v1", "ConfigMap", config_map_name())


def _token(config_map: dict) -> str:
    return config_map.get("data", {}).get("token", "")


def _swap(cluster: KubeClient, current: dict | None, token: str) -> None:
    data = {"token": token}
    if current:
        unchanged = {"resourceVersion": current["metadata"]["resourceVersion"]}
        cluster.patch("v1", "ConfigMap", config_map_name(), {"metadata": unchanged, "data": data})
    else:
        metadata = {"name": config_map_name(), "labels": {labels.INSTALLATION: installation_id()}}
        cluster.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
