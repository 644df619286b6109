"""Variables by which a container runtime hands out devices, whatever the pod was given by the scheduler."""

import re

from pools.snapshot import PoolSnapshot

READ_BY_RUNTIMES = re.compile(
    r"\w+_VISIBLE_DEVICES|NVIDIA_MIG_(CONFIG|MONITOR)_DEVICES|NVIDIA_IMEX_CHANNELS|ASCEND_VNPU_SPECS"
    r"|DOCKER_RESOURCE_\w+"
)
# Libraries read these, to choose among the devices that the container already has.
READ_BY_PROGRAMS = {f"{name}_VISIBLE_DEVICES" for name in ("CUDA", "ASCEND_RT", "HIP", "ROCR")}
NO_DEVICES = {"nvidia": {"NVIDIA_VISIBLE_DEVICES": "void"}, "ascend": {"ASCEND_VISIBLE_DEVICES": ""}}


def is_read_by_runtime(name: str) -> bool:
    return name not in READ_BY_PROGRAMS and bool(READ_BY_RUNTIMES.fullmatch(name))


def chooses_devices(name: str, pool: PoolSnapshot) -> bool:
    """Return whether a variable decides which devices an instance can use.

    A local process and a privileged container have all of their machine's devices to choose among.
    """
    return is_read_by_runtime(name) or (name in READ_BY_PROGRAMS and (pool.local or pool.profile.privileged))


def hiding_variables(pool: PoolSnapshot, cards: int) -> dict[str, str]:
    """Return the values that overrule an image's own, such as a CUDA image's request for every GPU."""
    vendor = pool.profile.vendor
    if pool.local or (cards and vendor not in NO_DEVICES):  # Its cards may come by either runtime.
        return {}
    others = (variables for each, variables in NO_DEVICES.items() if not cards or each != vendor)
    return {name: value for variables in others for name, value in variables.items()}
