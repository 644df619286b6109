from collections.abc import Callable, Iterator
from functools import partial

from django.utils.translation import gettext as _

from pools import add_ons, connection
from pools.checkup import access, hardware, software, storage
from pools.checkup.check import Check
from pools.kube import Cluster, ClusterError
from pools.models import Pool
from pools.threads import side_by_side

Step = tuple[str, Callable[[], Iterator[Check]]]


def run(pool: Pool) -> list[Check]:
    """Ask the cluster and the buckets now, and remember which add-ons were found."""
    cluster = connection.for_page(pool)
    first, steps = ([*hardware.machine()], []) if pool.local else _cluster_steps(pool, cluster)
    for item in pool.storage.select_related("pool"):
        steps.append((storage.topic(item), partial(storage.check, item, cluster)))
    return first + [check for checks in side_by_side(_take, steps) for check in checks]


def _cluster_steps(pool: Pool, cluster: Cluster) -> tuple[list[Check], list[Step]]:
    try:
        connected = list(access.connection(pool, cluster))
        found = add_ons.discover(cluster)
    except ClusterError as error:
        mend = _("Check that the console can reach the cluster, or give the pool new credentials.")
        return [Check(_("Connection"), "error", error.message, mend)], []
    pool.add_ons = list(found)
    Pool.objects.filter(pk=pool.pk).update(add_ons=pool.add_ons)
    profile = pool.profile.settings
    queues = sorted({pool.queue, *pool.grants.exclude(queue="").values_list("queue", flat=True)})
    return connected, [
        (_("Namespace"), partial(access.namespace, pool, cluster)),
        (_("Permissions"), partial(access.permissions, pool, cluster)),
        (_("Nodes"), partial(hardware.nodes, pool, profile, cluster)),
        (_("Operators"), partial(software.operators, pool, profile, found)),
        (_("Schedulers"), partial(software.schedulers, pool, cluster, found, queues)),
        (_("Images"), partial(software.images, pool, cluster)),
    ]


def _take(step: Step) -> list[Check]:
    topic, checks = step
    try:
        return list(checks())
    except ClusterError as error:
        return [Check(topic, "warning", _("Not checked: %(reason)s") % {"reason": error.message})]
