"""The nodes of a pool that a job may be given."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from jobs.admission.scheduler.snapshot import PoolState
from pools.capacity import PoolNode
from pools.capacity.demand import Demand
from pools.capacity.packing import fits, pick


@dataclass(frozen=True)
class Candidates:
    nodes: list[str]  # Their UIDs.
    arch: str = ""
    avoided: list[str] = field(default_factory=list)  # The names of the pool's other nodes.


def candidates_in(pool: PoolState, demand: Demand, faulty: Sequence[str] = ()) -> list[Candidates]:
    """Return the nodes to choose from, by CPU architecture, the largest set first.

    Faulty nodes are included only if the job cannot fit without them.
    """
    if pool.nodes is None:
        return [Candidates([], avoided=[*faulty, *pool.quarantined])]
    usable = [node for node in pool.nodes if node.usable]
    closed = [node.name for node in pool.nodes if node.obstacle == "excluded"] + pool.quarantined
    healthy = _by_architecture([n for n in usable if n.name not in faulty], pool.nodes, [*closed, *faulty])
    if faulty and not any(fits(demand, pick(pool.without_us, each.nodes)) for each in healthy):
        return _by_architecture(usable, pool.nodes, closed)
    return healthy


def _by_architecture(usable: list[PoolNode], every: list[PoolNode], avoided: list[str]) -> list[Candidates]:
    mixed = len({node.arch for node in every}) > 1
    architectures = [arch for arch, _count in Counter(node.arch for node in usable).most_common()]
    return [
        Candidates([node.uid for node in usable if node.arch == arch], arch if mixed else "", avoided)
        for arch in architectures
    ] or [Candidates([])]
