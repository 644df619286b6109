"""Keeps copies of the pool's pull secrets in a grant's namespace, since a pod can use only its own."""

import logging
from collections.abc import Sequence

from pools import connection
from pools.installation import installation_id
from pools.kube import ClusterError, KubeClient
from pools.labels import INSTALLATION
from pools.models import Pool

logger = logging.getLogger(__name__)

TYPES = ("kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg")
COPIED_FOR = "trainshed/copied-for"


def update_all(pool: Pool) -> None:
    for each in pool.namespaces.filter(problem="").exclude(name=pool.namespace):
        update(connection.for_page(pool, each.name), pool.pull_secrets)


def update(cluster: KubeClient, names: Sequence[str]) -> None:
    """Copy these secrets, and delete other copies. A Secret that is not the pool's copy is left as it is.

    A failure is only logged: the namespace's monitor tries again, and the check-up reports what is missing.
    """
    marks = {INSTALLATION: installation_id(), COPIED_FOR: cluster.pool.name}
    try:
        copies = {each["metadata"]["name"]: each for each in cluster.list("v1", "Secret", marks)}
        for name in copies.keys() - set(names):
            cluster.delete("v1", "Secret", name)
        for name in names:
            _copy(cluster, name, copies.get(name), marks)
    except ClusterError as error:
        logger.warning("Pull secrets were not copied to namespace %s: %s", cluster.namespace, error)


def _copy(cluster: KubeClient, name: str, copy: dict | None, marks: dict[str, str]) -> None:
    original = connection.for_page(cluster.pool).get("v1", "Secret", name)
    if original is None or original.get("type") not in TYPES:  # Such as the account's own token.
        return
    content = {"type": original["type"], "data": original["data"]}
    if copy and copy["type"] != original["type"]:  # A Secret's type cannot change.
        cluster.delete("v1", "Secret", name)
        copy = None
    if copy and copy["data"] != original["data"]:
        cluster.patch("v1", "Secret", name, content)
    elif not copy and cluster.get("v1", "Secret", name) is None:
        metadata = {"name": name, "labels": marks}
        cluster.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **content})
