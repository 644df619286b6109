"""A profile: everything that differs between hardware vendors and networks, as data."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, PositiveInt


class HostMount(BaseModel):
    model_config = ConfigDict(extra="forbid")

    host_path: str
    path: str = ""  # The host path, unless set.
    read_only: bool = True


class Profile(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    vendor: Literal["cpu", "nvidia", "ascend", "ppu"] = "cpu"
    accelerator: str = ""  # The resource name, such as nvidia.com/gpu.
    network: Literal["none", "roce", "ib"] = "none"
    extra_resources: dict[str, str] = {}  # Asked for by every instance that has cards.
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    host_mounts: list[HostMount] = []
    host_network: bool = False
    host_ipc: bool = False
    privileged: bool = False
    capabilities: list[str] = []
    shm_size: str = ""  # Empty: bounded only by the instance's memory.
    env: dict[str, str] = {}
    env_without_cards: dict[str, str] = {}
    env_from_annotations: dict[str, str] = {}  # Variable to pod annotation, for instances with cards.
    card_counts: list[PositiveInt] = []  # Legal for a job on one machine; empty allows any.
    distributed_card_counts: list[PositiveInt] = []
    pod_patch: dict[str, Any] = {}  # Merged into the pod; a container without a name is the training one.
