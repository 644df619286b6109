"""Whether the cluster lets Trainshed in, and do its work."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from pools import add_ons, kubeconfig, rbac
from pools.checkup.check import Check
from pools.kube import Cluster, Refused
from pools.models import Pool
from pools.threads import side_by_side

EXPIRY_NOTICE = timedelta(days=30)


def connection(pool: Pool, cluster: Cluster) -> Iterator[Check]:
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


def namespace(pool: Pool, cluster: Cluster) -> Iterator[Check]:
    """A dry run tells whether the namespace exists, without the right to read namespaces."""
    topic, names = _("Namespace"), {"namespace": pool.namespace}
    trial = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "trainshed-check-"}}
    try:
        cluster.create(trial, dry_run=True)
    except Refused as refusal:
        missing = _("The namespace %(namespace)s does not exist.") % names
        mend = _("Apply the RBAC manifest, which creates it, or name another namespace in the settings.")
        yield Check(topic, "error", missing if refusal.status == 404 else refusal.message, mend)
    else:
        yield Check(topic, "ok", _("The namespace %(namespace)s takes new objects.") % names)


def permissions(pool: Pool, cluster: Cluster) -> Iterator[Check]:
    topic, mend = _("Permissions"), _("Apply the RBAC manifest, and use the kubeconfig of its account.")
    groups = {add_ons.api_group(name) for name in (pool.operator, pool.queue_system) if name}
    needed = [*rbac.JOBS, *(rule for rule in rbac.ADD_ONS if rule.group in groups)]
    if lacking := _lacking(cluster, needed, pool.namespace):
        yield Check(topic, "error", _("Jobs need rights that are missing: %s.") % lacking, mend)
    else:
        yield Check(topic, "ok", _("The account may run jobs, read their logs and enter them."))
    if lacking := _lacking(cluster, rbac.MPI_LAUNCHER, pool.namespace):
        yield Check(topic, "warning", _("MPI jobs need rights that are missing: %s.") % lacking, mend)
    if pool.declared_nodes is None and (lacking := _lacking(cluster, rbac.NODE_VIEW, "")):
        message = _("The view of the nodes needs cluster-wide rights that are missing: %s.") % lacking
        yield Check(topic, "warning", message, _("Apply the RBAC manifest, or declare the pool's capacity."))


def _lacking(cluster: Cluster, rules: Sequence[rbac.Rule], namespace: str) -> str:
    def allowed(right: tuple[str, str, str]) -> bool:
        group, verb, (resource, _slash, subresource) = right[0], right[1], right[2].partition("/")
        asked = {"group": group, "verb": verb, "resource": resource, "subresource": subresource}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": asked | {"namespace": namespace}},
        }
        return cluster.create(review)["status"]["allowed"]

    rights = [(rule.group, *pair) for rule in rules for pair in rule.pairs()]
    verbs = defaultdict(list)
    for (_group, verb, resource), granted in zip(rights, side_by_side(allowed, rights), strict=True):
        if not granted:
            verbs[resource].append(verb)
    return "; ".join(f"{resource} ({', '.join(missing)})" for resource, missing in verbs.items())
