"""This machine, as the one node of the local pool."""

import os
import platform
import shutil
import socket
import subprocess
import sys
from functools import cache
from itertools import takewhile
from pathlib import Path

import psutil
from django.conf import settings

from pools.capacity import amounts
from pools.capacity.node import UNLIMITED, PoolNode
from pools.sizes import Size

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def node(accelerator: str) -> PoolNode:
    devices = gpus()
    size = Size(
        cpu=(os.cpu_count() or 1) * 1000,
        memory=psutil.virtual_memory().total,
        accelerators=len(devices),
        storage=shutil.disk_usage(settings.DATA_DIR).total,
    )
    arch = ARCHITECTURES.get(platform.machine(), platform.machine())
    allocatable = amounts.from_size(size, accelerator) | {amounts.PODS: UNLIMITED}
    return PoolNode("local", socket.gethostname(), arch, accelerator, allocatable, devices=devices)


def gpus() -> list[str]:
    """Return the GPUs' identifiers for CUDA_VISIBLE_DEVICES.

    The console's own value of it, if set, is the list.
    """
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if allowed is None:
        return list(_installed_gpus())
    named = (device.strip() for device in allowed.split(","))
    # As CUDA does, stop at the first entry that names no device, such as -1.
    return list(dict.fromkeys(takewhile(lambda name: name.isdigit() or name[:4] in ("GPU-", "MIG-"), named)))


@cache
def _installed_gpus() -> tuple[str, ...]:
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    try:
        return tuple(
            subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout.split()
        )
    except (OSError, subprocess.SubprocessError):
        return ()


def program_path() -> str:
    """Return the PATH of a job on this machine."""
    # Last, so that the user's own Python wins, and `python3` is found even if they have none.
    return os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
