"""A first look at a pool's cluster, taken before the pool is saved."""

import hashlib
from contextlib import suppress

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from pools import add_ons, limit_range
from pools.capacity.node_cache import UNFINISHED_PODS, NodeCache, NodeRow
from pools.installation import installation_id
from pools.kube import ClusterError, KubeClient, Refused
from pools.kube.credentials import placed_files
from pools.models import Pool
from pools.models.pool import CredentialSource

TIMEOUT = 5
FIELD_AT_FAULT = {
    CredentialSource.UPLOAD: "kubeconfig",
    CredentialSource.FILE: "kubeconfig_file",
    CredentialSource.IN_CLUSTER: "credentials",
}


def for_page(pool: Pool, namespace: str = "") -> KubeClient:
    """Return a client for calls that someone is waiting on."""
    return KubeClient(pool, TIMEOUT, namespace=namespace)


def verify(pool: Pool) -> None:
    """Fill in what the cluster says of itself, or raise ValidationError. Saves nothing."""
    field = FIELD_AT_FAULT[CredentialSource(pool.credentials)]
    if pool.credentials == CredentialSource.UPLOAD and not pool.kubeconfig:
        raise ValidationError({field: _("Upload or paste a kubeconfig.")})
    if pool.credentials == CredentialSource.FILE and pool.kubeconfig_file not in placed_files():
        raise ValidationError({field: _("Choose one of the files in the server's kubeconfigs folder.")})
    cluster = for_page(pool)
    try:
        if "versions" not in cluster.request("GET", "/api"):
            raise ClusterError(_("The address answers, but not as a Kubernetes API server."))
        pool.add_ons = list(add_ons.discover(cluster))
        pool.namespace_defaults = limit_range.defaults(cluster) or {}
    except Refused as refusal:
        message = _("The server at this address refused these credentials: %(reason)s")
        raise ValidationError({field: message % {"reason": refusal.message}}) from refusal
    except ClusterError as error:
        raise ValidationError({field: error.message}) from error
    pool.server = cluster.session().host
    pool.reachable, pool.problem, pool.unreachable_since, pool.superseded = True, "", None, False


def identify(pool: Pool) -> str:
    """Return what tells the pool's cluster from others: its address, and the authority that signs for it.

    One address may lead to several clusters, by credentials, and one authority may sign for several.
    """
    cluster, authority = for_page(pool), None
    with suppress(Refused):
        authority = cluster.get("v1", "ConfigMap", "kube-root-ca.crt")
    certificate = (authority or {}).get("data", {}).get("ca.crt", "")
    return hashlib.sha256(f"{cluster.session().host} {certificate}".encode()).hexdigest()


def first_view(pool: Pool) -> list[NodeRow] | None:
    """Return the nodes now, so that a job sent before the watcher has looked is not admitted blindly."""
    cluster, node_cache = for_page(pool), NodeCache(installation_id())
    with suppress(ClusterError):
        node_cache.apply("Node", "SYNC", cluster.list("v1", "Node"))
        node_cache.apply(
            "Pod", "SYNC", cluster.list("v1", "Pod", fields=UNFINISHED_PODS, all_namespaces=True)
        )
    return node_cache.nodes()
