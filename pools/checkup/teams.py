"""The namespaces that grants name, and whether workspaces are isolated from each other."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from pools import exposure, pull_secrets, rbac, rights
from pools.checkup import access, software
from pools.checkup.check import Check
from pools.kube import KubeClient
from pools.models import Pool
from pools.models.pool import Gang, Operator
from pools.namespaces import health
from pools.queues import read_queue


def topic(namespace: str) -> str:
    return _("Namespace %s") % namespace


def namespace(pool: Pool, cluster: KubeClient, queues: set[str], asked: set[str]) -> Iterator[Check]:
    """Check a grant's namespace. `queues` are the LocalQueues that it needs."""
    about, mend = topic(cluster.namespace), _("Apply its RBAC manifest, which the Access tab links to.")
    if problem := health.closer_problem(cluster):
        yield Check(about, "error", problem, mend)
        return
    yield Check(about, "ok", _("The account may run jobs, read their logs and enter them."))
    yield from access.port_forwarding(about, cluster, mend)
    optional = [*rbac.NETWORK_POLICIES, *rbac.MPI_LAUNCHER]
    if pool.operator == Operator.PYTORCHJOB and pool.gang == Gang.KUEUE:
        optional.append(rbac.KUEUE_WORKLOADS)
    if lacking := rights.lacking(cluster, optional, cluster.namespace):
        message = _("Network isolation, MPI jobs or Kueue need rights that are missing: %s.") % lacking
        yield Check(about, "warning", message, mend)
    for name in pool.pull_secrets:
        if problem := pull_secrets.problem_with(cluster.get("v1", "Secret", name), name, cluster.namespace):
            copied = _(
                "It is copied from the pool's namespace each minute. The server's log says what failed."
            )
            yield Check(about, "error", problem, copied)
    for name in sorted(queues):
        yield software.check_queue(about, read_queue(cluster, Gang.KUEUE, name), asked)


def isolation(pool: Pool) -> Iterator[Check]:
    """Report on a pool whose admin has begun to keep workspaces apart. It uses the database."""
    grants, about = list(pool.grants.select_related("workspace")), _("Isolation between workspaces")
    if not any(grant.namespace or grant.folder for grant in grants):
        return
    shared = exposure.of_grants(pool)
    gaps = exposure.of_profile(pool)
    gaps += [f"{grant.workspace}: {sentence}" for grant in grants for sentence in shared.get(grant.pk, [])]
    for gap in gaps:
        yield Check(about, "warning", gap)
    if not gaps:
        yield Check(about, "ok", _("No workspace shares a namespace or its files with another."))
    if any(grant.folder for grant in grants) and not pool.tools_image:
        message = _("Without a tools image, nothing checks that a workspace's folder is not a symbolic link.")
        yield Check(about, "warning", message, _("Push it to your registry and name it on the Images tab."))
