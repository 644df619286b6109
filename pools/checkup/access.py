"""Whether the cluster lets Trainshed in, and do its work."""

from collections.abc import Iterator
from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from pools import kubeconfig, rbac, rights
from pools.checkup.check import Check
from pools.kube import KubeClient, Refused
from pools.models import Pool
from pools.models.pool import Gang, Operator
from pools.namespaces.health import TRIAL

EXPIRY_NOTICE = timedelta(days=30)


def connection(pool: Pool, cluster: KubeClient) -> Iterator[Check]:
    topic = _("Connection")
    version = cluster.request("GET", "/version").get("gitVersion", "")
    configuration = cluster.session().client.configuration
    message = _("Kubernetes %(version)s answers at %(server)s.")
    yield Check(topic, "ok", message % {"version": version, "server": configuration.host})
    if not (configuration.verify_ssl and configuration.host.startswith("https:")):
        mend = _("Use a kubeconfig with an https address and the cluster's certificate authority.")
        yield Check(topic, "warning", _("The server's identity is not verified."), mend)
    expiry = kubeconfig.expiry(pool.kubeconfig) if pool.kubeconfig else None
    if expiry and expiry - timezone.now() < EXPIRY_NOTICE:
        message = _("The credentials expire on %(date)s UTC.") % {"date": f"{expiry:%Y-%m-%d %H:%M}"}
        yield Check(topic, "warning", message, _("The RBAC manifest makes a token that does not expire."))


def namespace(pool: Pool, cluster: KubeClient) -> Iterator[Check]:
    """Check by a dry run that the namespace exists, which needs no right to read namespaces."""
    topic, names = _("Namespace"), {"namespace": pool.namespace}
    try:
        cluster.create(TRIAL, dry_run=True)
    except Refused as refusal:
        missing = _("The namespace %(namespace)s does not exist.") % names
        mend = _("Apply the RBAC manifest, which creates it, or name another namespace in the settings.")
        yield Check(topic, "error", missing if refusal.status == 404 else refusal.message, mend)
    else:
        yield Check(topic, "ok", _("The namespace %(namespace)s takes new objects.") % names)


def permissions(pool: Pool, cluster: KubeClient) -> Iterator[Check]:
    topic, mend = _("Permissions"), _("Apply the RBAC manifest, and use the kubeconfig of its account.")
    if lacking := rights.lacking(cluster, rights.for_jobs(pool), pool.namespace):
        yield Check(topic, "error", _("Jobs need rights that are missing: %s.") % lacking, mend)
    else:
        yield Check(topic, "ok", _("The account may run jobs, read their logs and enter them."))
    yield from port_forwarding(topic, cluster, mend)
    if lacking := rights.lacking(cluster, rbac.MPI_LAUNCHER, pool.namespace):
        yield Check(topic, "warning", _("MPI jobs need rights that are missing: %s.") % lacking, mend)
    pytorchjobs_in_kueue = pool.operator == Operator.PYTORCHJOB and pool.gang == Gang.KUEUE
    if pytorchjobs_in_kueue and (lacking := rights.lacking(cluster, [rbac.KUEUE_WORKLOADS], pool.namespace)):
        message = _("Telling why a job waits in Kueue needs rights that are missing: %s.") % lacking
        yield Check(topic, "warning", message, mend)
    if pool.declared_nodes is None and (lacking := rights.lacking(cluster, rbac.NODE_VIEW, "")):
        message = _("The view of the nodes needs cluster-wide rights that are missing: %s.") % lacking
        yield Check(topic, "warning", message, _("Apply the RBAC manifest, or declare the pool's capacity."))


def port_forwarding(topic: str, cluster: KubeClient, mend: str) -> Iterator[Check]:
    if lacking := rights.lacking(cluster, rbac.PORT_FORWARD, cluster.namespace):
        message = _("Notebooks, TensorBoard and jobs' ports need rights that are missing: %s.") % lacking
        yield Check(topic, "warning", message, mend)
