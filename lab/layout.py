"""What the lab consists of, and where its files are."""

import os
from dataclasses import dataclass
from pathlib import Path

_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
HOME = Path(os.environ.get("LAB_HOME") or _cache / "trainshed-lab")
PROGRAMS = HOME / "programs"
LAYERS = HOME / "layers"
RUN = HOME / "run"  # Everything here is new on each start.
SHARED_DISK = RUN / "data"
READY = RUN / "ready"

GATEWAY = "10.99.0.1"
S3_URL = f"http://{GATEWAY}:8333"
S3_KEY, S3_SECRET = "lab", "lab-secret"
ACCELERATORS = {"nvidia.com/gpu": "8", "huawei.com/Ascend910": "8", "alibabacloud.com/ppu": "16"}


@dataclass(frozen=True)
class Cluster:
    name: str
    address: str
    port: int

    @property
    def kubeconfig(self) -> Path:
        return RUN / f"{self.name}.kubeconfig"

    @property
    def node_kubeconfig(self) -> Path:
        return RUN / f"{self.name}-nodes.kubeconfig"


@dataclass(frozen=True)
class Node:
    name: str
    cluster: Cluster
    address: str
    pod_network: str

    @property
    def folder(self) -> Path:
        return RUN / self.name

    @property
    def store(self) -> Path:
        """containerd's images, kept between starts."""
        return HOME / "nodes" / self.name

    @property
    def socket(self) -> Path:
        return self.folder / "containerd.sock"


A, B = CLUSTERS = (Cluster("a", GATEWAY, 6443), Cluster("b", "10.99.0.2", 6444))
NODES = (
    Node("a1", A, "10.99.0.11", "10.244.1.0/24"),
    Node("a2", A, "10.99.0.12", "10.244.2.0/24"),
    Node("b1", B, "10.99.0.13", "10.244.3.0/24"),
)
