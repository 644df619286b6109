"""Reads the reports of the vendors' tools: the CSV of nvidia-smi and ppu-smi, and the table of npu-smi."""

import re
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from jobs.usage.samples import Accelerator
from pools.sizes import MIB

_NUMBER = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(?:%|MiB|W)?", re.ASCII)
_USED_OF_TOTAL = re.compile(r"(\d{1,9}) */ *(\d{1,9})", re.ASCII)
_BUS_ID = re.compile(r"[0-9A-Fa-f]{4}:[0-9A-Fa-f]{2}:")


class Device(NamedTuple):
    names: set[str]  # By which a variable such as CUDA_VISIBLE_DEVICES may choose it.
    accelerator: Accelerator


def read_accelerators(report: str, count: int, visible: Collection[str]) -> list[Accelerator]:
    """Return an instance's `count` accelerators, with unknown values unless it is clear which are its own.

    A privileged container and a local process see all of their machine's. `visible` then names their own.
    """
    lines = report.splitlines()
    devices = _from_table(lines) if any("AICore" in line for line in lines) else _from_csv(lines)
    if len(devices) != count:
        devices = [each for each in devices if not each.names.isdisjoint(visible)]
    return [each.accelerator for each in devices] if len(devices) == count else [Accelerator()] * count


def _number(cell: str, scale: int = 1) -> float | None:
    """Return None for “[N/A]”, “[Insufficient Permissions]”, “NA”, “-” and their like."""
    found = _NUMBER.fullmatch(cell.strip())
    return float(found[1]) * scale if found else None


def _from_csv(lines: list[str]) -> list[Device]:
    devices, columns = [], []
    for cells in ([cell.strip() for cell in line.split(",")] for line in lines):
        if cells[0] == "index":  # Such as "memory.used [MiB]", and "utilization.ppu [%]".
            columns = [re.sub(r"\.[gp]pu$", "", cell.partition(" ")[0]) for cell in cells]
        elif cells[0].isdecimal() and len(cells) == len(columns):
            row = dict(zip(columns, cells, strict=True))
            accelerator = Accelerator(
                _number(row.get("utilization", "")),
                _number(row.get("memory.used", ""), MIB),
                _number(row.get("memory.total", ""), MIB),
                _number(row.get("power.draw", "")),
                _number(row.get("power.limit", "")),
            )
            devices.append(Device({row["index"], row.get("uuid") or row["index"]}, accelerator))
    return devices


def _from_table(lines: list[str]) -> list[Device]:
    """A chip has two rows: one with its NPU and the power, and one with its bus, its use and its memory."""
    rows = [[cell.strip() for cell in line.strip(" |").split("|")] for line in lines if "|" in line]
    devices = []
    for above, row in pairwise(rows):
        if not (len(above) == len(row) == 3 and all(above) and all(row) and _BUS_ID.match(row[1])):
            continue
        # The last pair is the HBM, where there is any. A second number beside the chip's is the device's.
        used, total = (_USED_OF_TOTAL.findall(row[2]) or [("", "")])[-1]
        name = [above[0].split()[0], *row[0].split()[1:]][-1]
        use, power = _number(row[2].split()[0]), _number(above[2].split()[0])
        devices.append(Device({name}, Accelerator(use, _number(used, MIB), _number(total, MIB), power)))
    return devices
