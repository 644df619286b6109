"""Whether other pods can reach a job's ports."""

from collections.abc import Iterator

from core.languages import gettext as _
from core.languages import in_readers_language
from pools import rbac, rights
from pools.checkup.check import Check
from pools.connectivity.isolation import Isolation
from pools.kube import ClusterError, KubeClient
from pools.models import Pool
from pools.tasks import probe_isolation


def policies(pool: Pool, cluster: KubeClient) -> Iterator[Check]:
    """Report whether NetworkPolicies are enforced.

    It uses the database, and starts a test if there is no recent one.
    """
    topic = _("Network isolation")
    if pool.profile.settings.host_network:
        yield Check(topic, "note", _("Jobs use the host's network, where any pod can reach their ports."))
        return
    try:
        lacking = rights.lacking(cluster, rbac.NETWORK_POLICIES, pool.namespace)
    except ClusterError as error:
        yield Check(topic, "warning", _("Not checked: %(reason)s") % {"reason": error.message})
        return
    if lacking:
        message = _("Jobs run, but any pod can reach their ports. These rights are missing: %s.") % lacking
        yield Check(topic, "warning", message, _("Apply the RBAC manifest again."))
    else:
        yield _outcome(topic, Isolation.latest_or_started(pool, probe_isolation))


def _outcome(topic: str, last: Isolation) -> Check:
    if last.result == "enforced":
        return Check(
            topic, "ok", _("The cluster enforces NetworkPolicies: only a job's own instances reach it.")
        )
    if last.result == "not_enforced":
        message = _("The cluster does not enforce NetworkPolicies, so any pod can reach a job's ports.")
        return Check(
            topic, "warning", message, _("Use a network plugin that does, such as Calico or Cilium.")
        )
    if last.result == "running":
        message = _("Two small pods are testing whether the cluster enforces NetworkPolicies.")
        return Check(topic, "note", message, pending=True)
    message = _("It is not known whether the cluster enforces NetworkPolicies: the test could not tell.")
    return Check(topic, "warning", message, in_readers_language(last.detail))
