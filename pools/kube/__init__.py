"""Clients for a pool's API server. They speak raw JSON: the library's model objects cost far more CPU."""

from pools.kube.async_client import AsyncKubeClient
from pools.kube.client import KubeClient
from pools.kube.errors import ClusterError, Refused, Throttled, Unreachable
from pools.kube.port_forward import PortForward
from pools.kube.shell import Shell
