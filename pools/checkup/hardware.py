"""Whether the pool's nodes offer what its profile asks for."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from pools.capacity import machine as this_machine
from pools.capacity.survey import Survey
from pools.checkup.check import Check
from pools.flavors import describe
from pools.kube import Cluster
from pools.models import Pool
from pools.profiles.schema import Profile


def machine() -> Iterator[Check]:
    node = this_machine.node()
    yield Check(_("Machine"), "ok", f"{node.name}: {describe(node.total)}")
    if node.devices:
        yield Check(_("Cards"), "ok", _("Jobs are given these GPUs: %s.") % ", ".join(node.devices))
    else:
        mend = _("If there are some, check nvidia-smi, and CUDA_VISIBLE_DEVICES where the console starts.")
        yield Check(_("Cards"), "note", _("No GPU was found, so jobs run on the CPU."), mend)


def nodes(pool: Pool, profile: Profile, cluster: Cluster) -> Iterator[Check]:
    topic = _("Nodes")
    if pool.declared_nodes is not None:
        yield Check(topic, "note", _("The pool works from its declared capacity."))
        return
    survey = Survey(pool, installation="")
    listed = cluster.list("v1", "Node", labels=survey.selector)
    survey.apply("Node", "SYNC", listed)
    survey.apply("Pod", "SYNC", [])
    seen = survey.nodes() or []
    usable = [node for node in seen if node.usable and node.name not in pool.excluded_nodes]
    if not seen:
        selector = ", ".join(f"{key}={value}" for key, value in survey.selector.items())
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
    offered = {
        name for node in listed for name, n in node["status"].get("allocatable", {}).items() if n != "0"
    }
    for resource in filter(None, (profile.accelerator, *profile.extra_resources)):
        yield _resource(resource, offered)


def _resource(resource: str, offered: set[str]) -> Check:
    if resource in offered:
        return Check(_("Cards"), "ok", _("The nodes offer %s.") % resource)
    mend = _("Install the vendor's device plugin, or choose a profile that names the right resource.")
    if others := sorted(name for name in offered if "/" in name):
        mend += " " + _("The nodes offer %s.") % ", ".join(others)
    return Check(
        _("Cards"), "warning", _("No node offers %s, so jobs with cards cannot run.") % resource, mend
    )
