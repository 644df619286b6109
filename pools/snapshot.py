"""A pool's settings as one workspace sees them. An attempt stores the snapshot it ran with: no secrets."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel

from pools.profiles.schema import ProfileSettings
from pools.sizes import Size


class StorageSnapshot(BaseModel):
    name: str
    type: Literal["pvc", "nfs", "host", "bucket"]
    claim: str = ""  # For a bucket, the PVC through which it is mounted.
    server: str = ""
    path: str = ""  # The NFS export or the host folder.
    bucket: str = ""
    read_only: bool = False
    folder: str = ""  # All that the workspace may reach of it. A job's paths start there.

    def path_of(self, *parts: str) -> str:
        """Return where a job's path lies, counted from the top of the volume or the bucket."""
        return "/".join(filter(None, (self.folder, *parts)))

    @property
    def mountable(self) -> bool:
        return self.type != "bucket" or bool(self.claim)


class DefaultLimits(BaseModel):
    """See pools.limits."""

    least: Size = Size()
    per_card: Size = Size()
    requests: Size = Size()  # The namespace's defaults, if it has a LimitRange.

    def of(self, size: Size) -> Size:
        """Return an instance's limits, which are its size if that names its memory."""
        if size.memory:
            return size
        share = self.per_card * size.accelerators
        return replace(
            size, cpu=size.cpu or max(self.least.cpu, share.cpu), memory=max(self.least.memory, share.memory)
        )

    def requests_of(self, size: Size) -> Size:
        return (
            size
            if size.memory
            else replace(size, cpu=size.cpu or self.requests.cpu, memory=self.requests.memory)
        )


class PoolSnapshot(BaseModel):
    name: str
    driver: Literal["local", "kubernetes"] = "kubernetes"
    namespace: str = "default"  # The grant's, or else the pool's.
    folder: str = ""  # The grant's. Each storage says whether it applies there.
    node_selector: dict[str, str] = {}
    tolerations: list[dict[str, Any]] = []
    excluded_nodes: list[str] = []
    profile: ProfileSettings = ProfileSettings()
    flavors: dict[str, Size] = {}
    default_size: Size = Size()
    limits: DefaultLimits = DefaultLimits()
    pull_secrets: list[str] = []
    pull_policy: Literal["", "Always", "IfNotPresent", "Never"] = ""
    tools_image: str = ""
    tools_tags: list[str] = []
    env: dict[str, str] = {}
    secret_names: list[str] = []
    storage: dict[str, StorageSnapshot] = {}  # Only what is granted to the workspace.
    operator: Literal["", "pytorchjob", "ascendjob"] = ""
    gang: Literal["", "volcano", "kueue"] = ""
    scheduler_name: str = ""
    queue: str = "default"
    priority_classes: dict[str, int] = {}  # The lowest priority that gets each.
    cluster_domain: str = "cluster.local"
    allows_root: bool = True
    max_retention_seconds: int = 24 * 3600
    max_run_seconds: int | None = None
    accelerator_selector: dict[str, str] = {}  # See pools.capacity.ascend_labels.
    may_drop_output: bool = True  # See pools.capacity.runtimes.

    @property
    def local(self) -> bool:
        return self.driver == "local"

    @property
    def shares_network(self) -> bool:
        return self.local or self.profile.host_network

    def selector(self, accelerators: int) -> dict[str, str]:
        """Return the node selector of an instance that has so many accelerators."""
        implied = self.accelerator_selector if accelerators else {}
        return implied | self.profile.node_selector | self.node_selector

    @property
    def service_domain(self) -> str:
        return f"{self.namespace}.svc.{self.cluster_domain}"
