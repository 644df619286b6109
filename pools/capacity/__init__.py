"""What a pool has and what is taken, answered without a call to its cluster."""

from pools.capacity.node import Holder, Node
from pools.capacity.sources import nodes, nodes_of

__all__ = ["Holder", "Node", "nodes", "nodes_of"]
