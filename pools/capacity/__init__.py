"""What a pool has and what is taken, answered without a call to its cluster."""

from pools.capacity.node import OurPod, PoolNode
from pools.capacity.sources import layout, nodes, nodes_of
