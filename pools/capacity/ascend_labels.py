"""The node labels by which Ascend's scheduler picks its rules. It reads them from a pod's selector."""

from collections.abc import Sequence

from pools.capacity.node import PoolNode
from pools.models import Pool

LABELS = ("host-arch", "accelerator-type")


def values_by_label(pool: Pool, nodes: Sequence[PoolNode]) -> dict[str, set[str]]:
    """Return the values on the pool's NPU nodes. An empty one stands for a node without the label."""
    if pool.profile.settings.vendor != "ascend":
        return {}
    with_npus = [node for node in nodes if node.total.accelerators]
    return {label: {node.labels.get(label, "") for node in with_npus} for label in LABELS}


def implied_selector(pool: Pool, nodes: Sequence[PoolNode]) -> dict[str, str]:
    """Return those of the labels on which all NPU nodes agree."""
    agreed = {
        label: min(values) for label, values in values_by_label(pool, nodes).items() if len(values) == 1
    }
    return {label: value for label, value in agreed.items() if value}
