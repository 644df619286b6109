from dataclasses import dataclass, field

from pools.sizes import Size, total

UNLIMITED_PODS = 10_000


@dataclass(frozen=True)
class Holder:
    """One of our pods, bound to a node and unfinished. It may belong to another pool of the cluster."""

    job_id: str
    attempt: int
    pool: str
    rank: int
    size: Size


@dataclass(frozen=True)
class Node:
    uid: str
    name: str
    arch: str
    total: Size
    foreign: Size = field(default_factory=Size)  # Taken by pods that Trainshed did not start.
    system: Size = field(default_factory=Size)  # The part of `foreign` that never goes away.
    free_pods: int = UNLIMITED_PODS  # Pod slots that neither foreign pods nor ours take.
    ours: list[Holder] = field(default_factory=list)
    devices: list[str] = field(default_factory=list)
    obstacle: str = ""  # "not_ready", "cordoned", "tainted" or "excluded".
    taint: str = ""

    @property
    def usable(self) -> bool:
        return not self.obstacle

    @property
    def free(self) -> Size:
        return self.total - self.foreign - total(holder.size for holder in self.ours)
