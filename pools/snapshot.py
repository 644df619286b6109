"""A pool's settings as one workspace sees them. An attempt stores the snapshot it ran with: no secrets."""

from typing import Any, Literal

from pydantic import BaseModel

from pools.profiles.schema import Profile
from pools.sizes import Size


class StorageSnapshot(BaseModel):
    name: str
    type: Literal["pvc", "nfs", "host", "bucket"]
    claim: str = ""  # For a bucket, the PVC through which it is mounted.
    server: str = ""
    path: str = ""  # The NFS export or the host folder.
    bucket: str = ""
    read_only: bool = False

    @property
    def mountable(self) -> bool:
        return self.type != "bucket" or bool(self.claim)


class PoolSnapshot(BaseModel):
    name: str
    driver: Literal["local", "kubernetes"] = "kubernetes"
    namespace: str = "default"
    node_selector: dict[str, str] = {}
    tolerations: list[dict[str, Any]] = []
    excluded_nodes: list[str] = []
    profile: Profile = Profile()
    flavors: dict[str, Size] = {}
    default_size: Size = Size()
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
    allows_root: bool = True
    max_retention_seconds: int = 24 * 3600

    @property
    def local(self) -> bool:
        return self.driver == "local"

    @property
    def shares_network(self) -> bool:
        return self.local or self.profile.host_network
