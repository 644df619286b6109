"""Which container runtimes can lose the end of a container's output."""

import re
from collections.abc import Sequence

from pools.capacity.node import PoolNode


def may_drop_output(nodes: Sequence[PoolNode] | None) -> bool:
    """Return whether a pod on these nodes may lose what its runtime has not read when it exits.

    containerd does so up to 1.6.21 and 1.7.2. Unknown nodes and runtimes count too, so that no line is lost.
    """
    return not nodes or any(map(_may_drop, {node.runtime for node in nodes}))


def _may_drop(runtime: str) -> bool:
    if found := re.match(r"containerd://v?(\d+)\.(\d+)\.(\d+)", runtime):
        version = tuple(map(int, found.groups()))
        return version <= (1, 6, 21) or (1, 7, 0) <= version <= (1, 7, 2)
    return not runtime.startswith(("cri-o://", "docker://"))
