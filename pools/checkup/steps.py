from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

from django.utils.translation import gettext as _

from core.threads import parallel_map
from pools import add_ons, connection
from pools.capacity import amounts
from pools.capacity.packing import requests_of
from pools.checkup import access, hardware, network, software, storage, teams
from pools.checkup.check import Check
from pools.kube import ClusterError, KubeClient
from pools.models import Pool
from pools.models.pool import Gang
from pools.signals import checkup_started
from pools.sizes import Size

Step = tuple[str, Callable[[], Iterator[Check]]]


def run(pool: Pool) -> list[Check]:
    """Ask the cluster and the buckets now, and remember which add-ons were found."""
    cluster = connection.for_page(pool)
    first, steps = ([*hardware.machine(pool)], []) if pool.local else _cluster_steps(pool, cluster)
    answers = bool(steps)
    for item in pool.storage.select_related("pool"):
        steps.append((storage.topic(item), partial(storage.check, item, storage.namespaces_of(item))))
    found = first + [check for checks in parallel_map(_take, steps) for check in checks]
    return [*found, *network.policies(pool, cluster), *teams.isolation(pool)] if answers else found


def _cluster_steps(pool: Pool, cluster: KubeClient) -> tuple[list[Check], list[Step]]:
    try:
        connected = list(access.connection(pool, cluster))
        found = add_ons.discover(cluster)
    except ClusterError as error:
        mend = _("Check that the console can reach the cluster, or give the pool new credentials.")
        return [Check(_("Connection"), "error", error.message, mend)], []
    pool.add_ons = list(found)
    Pool.objects.filter(pk=pool.pk).update(add_ons=pool.add_ons)
    profile = pool.profile.settings
    by_namespace = _queues_by_namespace(pool)
    queues = sorted(by_namespace.pop(pool.namespace))
    sizes = [Size(cpu=1, memory=1, accelerators=1), *(flavor.size for flavor in pool.flavors.all())]
    asked = {name for size in sizes for name in requests_of(size, profile) if name not in ("", amounts.PODS)}
    added = checkup_started.send(Pool, pool=pool, cluster=cluster)
    return connected, [
        (_("Namespace"), partial(access.namespace, pool, cluster)),
        (_("Permissions"), partial(access.permissions, pool, cluster)),
        *(step for _receiver, steps in added for step in cast(list[Step], steps)),
        (_("Nodes"), partial(hardware.nodes, pool, profile, cluster)),
        (_("Operators"), partial(software.operators, pool, profile, found)),
        (_("Schedulers"), partial(software.schedulers, pool, cluster, found, queues, asked)),
        (_("Priorities"), partial(software.priorities, pool, cluster)),
        (_("Images"), partial(software.images, pool, cluster)),
        *(
            (teams.topic(name), partial(teams.namespace, pool, connection.for_page(pool, name), local, asked))
            for name, local in by_namespace.items()
        ),
    ]


def _queues_by_namespace(pool: Pool) -> dict[str, set[str]]:
    """Return the queues to look for in each namespace. Only Kueue's are in one, and Volcano's in none."""
    found = {pool.namespace: {pool.queue}}
    for grant in pool.grants.all():
        in_its_own = found.setdefault(grant.namespace or pool.namespace, set())
        queues = in_its_own if pool.queue_system == Gang.KUEUE else found[pool.namespace]
        queues.add(grant.queue or pool.queue)
    return found


def _take(step: Step) -> list[Check]:
    topic, checks = step
    try:
        return list(checks())
    except ClusterError as error:
        return [Check(topic, "warning", _("Not checked: %(reason)s") % {"reason": error.message})]
