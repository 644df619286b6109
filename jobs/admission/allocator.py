"""Allocates ports on shared networks, and this machine's GPUs."""

import socket
from collections.abc import Iterable
from itertools import islice

from jobs.admission.loading import ActiveAllocation
from jobs.planning import Plan
from jobs.planning.plan import SHARED_PORTS, Placement, preferred_port


class Allocator:
    """Ports are unique across all pools, since two pools may share nodes."""

    def __init__(self, allocations: Iterable[ActiveAllocation]) -> None:
        self.ports: set[int] = set()
        self.devices: set[str] = set()
        for allocation in allocations:
            self.note(allocation.placement, allocation.demand.ports)

    def note(self, placement: Placement, port_count: int) -> None:
        if placement.port:
            self.ports.update(range(placement.port, placement.port + port_count))
        self.devices.update(device for devices in placement.devices.values() for device in devices)

    def free_port(self, plan: Plan, count: int) -> int | None:
        """Return the first of `count` free ports in a row: the user's own, or any."""
        local = any(pool.local for pool in plan.resolved.pools.values())
        start = preferred_port(plan.resolved.job_id)
        anywhere = [*range(start, SHARED_PORTS.stop - count + 1), *range(SHARED_PORTS.start, start)]
        for first in [plan.spec.port] if plan.spec.port else anywhere:
            ports = range(first, first + count)
            if self.ports.isdisjoint(ports) and (not local or all(map(can_listen, ports))):
                return first
        return None

    def free_devices(self, plan: Plan, pool: str, installed: list[str]) -> dict[int, list[str]]:
        free = (device for device in installed if device not in self.devices)
        wanting = [each for each in plan.instances_in(pool) if each.size.accelerators]
        return {each.rank: list(islice(free, each.size.accelerators)) for each in wanting}


def can_listen(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        return False
    return True
