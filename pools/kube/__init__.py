"""Clients for a pool's API server. They speak raw JSON: the library's model objects cost far more CPU."""

from pools.kube.async_cluster import AsyncCluster
from pools.kube.cluster import Cluster
from pools.kube.errors import ClusterError, Refused, Unreachable
from pools.kube.shell import Shell

__all__ = ["AsyncCluster", "Cluster", "ClusterError", "Refused", "Shell", "Unreachable"]
