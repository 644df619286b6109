"""A first look at a pool's cluster, taken before the pool is saved."""

from contextlib import suppress

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from pools import add_ons
from pools.capacity import Node
from pools.capacity.survey import UNFINISHED_PODS, Survey
from pools.installation import installation_id
from pools.kube import Cluster, ClusterError, Refused
from pools.kube.credentials import placed_files
from pools.models import Pool
from pools.models.pool import CredentialSource

TIMEOUT = 5
FIELD_AT_FAULT = {
    CredentialSource.UPLOAD: "kubeconfig",
    CredentialSource.FILE: "kubeconfig_file",
    CredentialSource.IN_CLUSTER: "credentials",
}


def for_page(pool: Pool) -> Cluster:
    """A client for calls that someone is waiting on."""
    return Cluster(pool, TIMEOUT)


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
    except Refused as refusal:
        message = _("The server at this address refused these credentials: %(reason)s")
        raise ValidationError({field: message % {"reason": refusal.message}}) from refusal
    except ClusterError as error:
        raise ValidationError({field: error.message}) from error
    pool.server = cluster.session().host
    pool.reachable, pool.problem, pool.unreachable_since = True, "", None


def first_view(pool: Pool) -> list[Node] | None:
    """The nodes now, so that a job sent before the watcher has looked is not admitted blindly."""
    cluster, survey = for_page(pool), Survey(pool, installation_id())
    with suppress(ClusterError):
        survey.apply("Node", "SYNC", cluster.list("v1", "Node", labels=survey.selector))
        survey.apply("Pod", "SYNC", cluster.list("v1", "Pod", fields=UNFINISHED_PODS, all_namespaces=True))
    return survey.nodes()
