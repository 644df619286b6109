"""The limits of an instance that names no memory, so that it cannot take its whole node."""

from pools.capacity import amounts
from pools.capacity.node import PoolNode
from pools.models import Pool
from pools.sizes import GIB, MIB, Size
from pools.snapshot import DefaultLimits

LEAST = Size(cpu=4000, memory=16 * GIB)
PER_CARD_OF_UNKNOWN_NODES = Size(cpu=8000, memory=64 * GIB)


def default_limits(pool: Pool, nodes: list[PoolNode] | None, namespace: str) -> DefaultLimits:
    """Return the limits of an instance that names none.

    A LimitRange's defaults come first, since it may refuse any others.
    """
    if pool.local:
        return DefaultLimits()
    ours, defaults = _share_of_node(nodes or []), pool.defaults_in(namespace)
    requests, limits = (amounts.to_size(defaults.get(name, {}), "") for name in ("requests", "limits"))
    least = Size(
        limits.cpu or max(ours.least.cpu, requests.cpu),
        limits.memory or max(ours.least.memory, requests.memory),
    )
    per_card = Size(0 if limits.cpu else ours.per_card.cpu, 0 if limits.memory else ours.per_card.memory)
    return DefaultLimits(least=least, per_card=per_card, requests=Size(requests.cpu, requests.memory))


def _share_of_node(nodes: list[PoolNode]) -> DefaultLimits:
    rooms = {node.size_when_empty for node in nodes if node.obstacle != "tainted"}
    half_a_node = max((room.memory // 2 for room in rooms if room.memory > 0), default=LEAST.memory)
    least = Size(cpu=LEAST.cpu, memory=min(LEAST.memory, half_a_node) // MIB * MIB)
    with_cards = [room for room in rooms if room.accelerators > 0]
    if not with_cards:
        return DefaultLimits(least=least, per_card=PER_CARD_OF_UNKNOWN_NODES)
    per_card = Size(
        cpu=min(room.cpu // room.accelerators for room in with_cards),
        memory=min(room.memory // room.accelerators for room in with_cards) // MIB * MIB,
    )
    return DefaultLimits(least=least, per_card=per_card)
