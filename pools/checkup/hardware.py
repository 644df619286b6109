"""Whether the pool's nodes offer what its profile asks for."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from pools.capacity import ascend_labels, sources
from pools.capacity import machine as this_machine
from pools.capacity.node_cache import NodeCache
from pools.checkup.check import Check
from pools.flavors import describe, heading
from pools.kube import KubeClient
from pools.models import Pool
from pools.profiles.schema import ProfileSettings


def machine(pool: Pool) -> Iterator[Check]:
    node = this_machine.node(pool.profile.settings.accelerator)
    yield Check(_("Machine"), "ok", f"{node.name}: {describe(node.total, pool.unit)}")
    if node.devices:
        yield Check(heading(pool.unit), "ok", _("Jobs are given these GPUs: %s.") % ", ".join(node.devices))
    else:
        mend = _("If there are some, check nvidia-smi, and CUDA_VISIBLE_DEVICES where the console starts.")
        yield Check(heading(pool.unit), "note", _("No GPU was found, so jobs run on the CPU."), mend)


def nodes(pool: Pool, profile: ProfileSettings, cluster: KubeClient) -> Iterator[Check]:
    topic = _("Nodes")
    if pool.declared_nodes is not None:
        yield Check(topic, "note", _("The pool works from its declared capacity."))
        return
    node_cache = NodeCache(installation="")
    listed = cluster.list("v1", "Node", labels=pool.selector)
    node_cache.apply("Node", "SYNC", listed)
    node_cache.apply("Pod", "SYNC", [])
    seen = sources.select(pool, node_cache.nodes() or [])
    usable = [node for node in seen if node.usable]
    if not seen:
        selector = ", ".join(f"{key}={value}" for key, value in pool.selector.items())
        message = _("No node has the labels %s.") % selector if selector else _("The cluster has no nodes.")
        mend = _("Label the nodes or change the selector. If nodes come on demand, declare a capacity.")
        yield Check(topic, "error", message, mend)
        return
    message = ngettext(
        "%(usable)d of %(all)d node takes jobs.", "%(usable)d of %(all)d nodes take jobs.", len(seen)
    )
    yield Check(topic, "ok" if usable else "error", message % {"usable": len(usable), "all": len(seen)})
    if taints := sorted({node.taint for node in seen if node.obstacle == "tainted"}):
        message = _("These taints keep jobs off some nodes: %s.") % ", ".join(taints)
        yield Check(
            topic, "note", message, _("To use those nodes, add the taints to the pool's tolerations.")
        )
    offered = {name for node in seen for name in node.allocatable}
    for resource in filter(None, (profile.accelerator, *profile.extra_resources)):
        yield _resource(resource, offered, profile.unit)
    types = ascend_labels.values_by_label(pool, seen).get("accelerator-type", set())
    if len(types) > 1:
        message = _("The nodes are of several types, but Ascend's scheduler must be told one: %s.")
        mend = _("Choose the profile for one type, or put accelerator-type into the pool's node selector.")
        yield Check(heading(profile.unit), "warning", message % ", ".join(sorted(types - {""})), mend)


def _resource(resource: str, offered: set[str], unit: str) -> Check:
    if resource in offered:
        return Check(heading(unit), "ok", _("The nodes offer %s.") % resource)
    mend = _("Install the vendor's device plugin, or choose a profile that names the right resource.")
    if others := sorted(name for name in offered if "/" in name):
        mend += " " + _("The nodes offer %s.") % ", ".join(others)
    message = _("No node offers %(resource)s, so jobs with %(unit)ss cannot run.")
    return Check(heading(unit), "warning", message % {"resource": resource, "unit": unit}, mend)
