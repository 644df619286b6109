"""A cgroup (v1) per node, below the caller's own, so that the caller's limits bind the pods too."""

import json
import os
from pathlib import Path

from lab.layout import NODES, RUN

MOUNT = Path("/sys/fs/cgroup")
RECORD = RUN / "cgroups.json"


def hierarchies() -> dict[str, Path]:
    """Return the lab's folder in each hierarchy, by the controllers' name as /proc gives it."""
    return {name: Path(path) for name, path in json.loads(RECORD.read_text()).items()}


def create() -> None:
    rows = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    tops = {
        name: MOUNT / name.removeprefix("name=") / own.lstrip("/") / "trainshed-lab"
        for _, name, own in rows
        if name
    }
    RECORD.write_text(json.dumps(tops, default=str))
    for name, top in tops.items():
        for group in (top, *(top / node.name for node in NODES)):
            group.mkdir(exist_ok=True)
            if name == "cpuset":  # A new cpuset is empty, and takes no process until it is filled.
                for file in ("cpuset.cpus", "cpuset.mems"):
                    (group / file).write_text((group.parent / file).read_text())


def join(node_name: str) -> None:
    for top in hierarchies().values():
        (top / node_name / "cgroup.procs").write_text(str(os.getpid()))


def remove() -> None:
    for top in hierarchies().values() if RECORD.exists() else ():
        for folder, _, _ in os.walk(top, topdown=False):
            Path(folder).rmdir()
