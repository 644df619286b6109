"""A profile: everything that differs between hardware vendors and networks, as data."""

from collections.abc import Iterable
from typing import Any, Literal

from django.utils.translation import gettext as _
from pydantic import BaseModel, ConfigDict, PositiveInt

UNITS = {"nvidia": "GPU", "ascend": "NPU", "ppu": "PPU"}
USAGE_COMMANDS = {
    "nvidia": "nvidia-smi --format=csv,nounits "
    "--query-gpu=index,uuid,utilization.gpu,memory.used,memory.total,power.draw,power.limit",
    "ascend": "npu-smi info",
    "ppu": "ppu-smi --format=csv,nounits "
    "--query-ppu=index,uuid,utilization.ppu,memory.used,memory.total,power.draw,power.limit",
}


class HostMount(BaseModel):
    model_config = ConfigDict(extra="forbid")

    host_path: str
    path: str = ""  # The host path, unless set.
    read_only: bool = True


class ProfileSettings(BaseModel):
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
    rank_table_annotation: str = ""  # Where the device plugin lists a pod's NPUs.
    usage_command: str = ""  # Reports on a container's accelerators. Empty: the vendor's usual one.
    card_counts: list[PositiveInt] = []  # Legal for a job on one machine; empty allows any.
    distributed_card_counts: list[PositiveInt] = []
    pod_patch: dict[str, Any] = {}  # Merged into the pod; a container without a name is the training one.

    @property
    def unit(self) -> str:
        """What pages call one of its accelerators. English messages add an “s” for the plural."""
        return UNITS.get(self.vendor) or _("accelerator")

    @property
    def usage_tool(self) -> str:
        return self.usage_command or USAGE_COMMANDS.get(self.vendor, "")

    @property
    def locks_memory(self) -> bool:
        return not {"IPC_LOCK", "CAP_IPC_LOCK"}.isdisjoint(self.capabilities)


def common_unit(profiles: Iterable[ProfileSettings]) -> str:
    units = {profile.unit for profile in profiles if profile.accelerator}
    return units.pop() if len(units) == 1 else _("accelerator")
