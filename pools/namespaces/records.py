"""A namespace's row, from the grant that first names it until nothing is left there."""

from contextlib import suppress

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.urls import reverse

from core.languages import gettext as _
from core.languages import in_every_language
from pools import connection, fencing, limit_range
from pools.kube import ClusterError, KubeClient, Refused
from pools.models import Namespace, Pool
from pools.namespaces import health, secret_copies


def verify(pool: Pool, name: str) -> None:
    """Raise ValidationError unless the pool's jobs can run in the namespace."""
    try:
        problem = health.closer_problem(connection.for_page(pool, name))
    except ClusterError as error:
        message = _("The namespace cannot be checked now. %(reason)s") % {"reason": error.message}
        raise ValidationError({"namespace": message}) from error
    if problem:
        message = _(
            "%(problem)s Have a cluster admin apply the namespace's RBAC manifest, which creates it and "
            "gives the rights. Then save again. The manifest is at %(path)s"
        )
        path = f"{reverse('pools:rbac')}?pool={pool.name}&namespace={name}"
        raise ValidationError({"namespace": message % {"problem": problem, "path": path}})


def refresh(pool: Pool, name: str, settings_too: bool = True) -> bool:
    """Record the namespace's health, and return whether that is news. Raises `ClusterError`.

    With `settings_too`, also record its default limits and update its pull secrets.
    """
    cluster, row = connection.for_page(pool, name), Namespace.objects.filter(pool=pool, name=name)
    try:
        if not (problem := health.problem(cluster)):
            fencing.verify(cluster)
    except fencing.Superseded as superseded:
        problem = superseded.message
    if settings_too and not problem:
        if (defaults := limit_range.defaults(cluster)) is not None:
            row.update(defaults=defaults)
        secret_copies.update(cluster, pool.pull_secrets)
    stored = in_every_language(problem)
    is_news = row.exclude(problem=stored).exists()
    return is_news and bool(row.update(problem=stored))


def verify_fences(pool: Pool) -> None:
    """Raise `Superseded` if a newer database has started jobs in one of the namespaces."""
    for each in pool.namespaces.exclude(problem=""):
        with suppress(Refused):
            fencing.verify(connection.for_page(pool, each.name))


def leave(cluster: KubeClient) -> None:
    """Take what the console keeps for itself out of a namespace that the pool no longer uses."""
    pools = Pool.objects.filter(cluster=cluster.pool.cluster_id)
    in_use = pools.filter(Q(namespace=cluster.namespace) | Q(namespaces__name=cluster.namespace)).exists()
    with suppress(ClusterError):
        fencing.verify(cluster)
        secret_copies.update(cluster, [])
        if not in_use:
            fencing.remove(cluster)
