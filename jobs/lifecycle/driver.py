"""What the reconciler needs of a pool. A driver serves one attempt, for one pass."""

from typing import Protocol

from jobs.lifecycle.sighting import PoolView
from jobs.plan import InstancePlan


class Driver(Protocol):
    """`observe` comes first, and the rest act on what it saw. Each may be repeated without harm."""

    def observe(self) -> PoolView: ...

    def create(self, instances: list[InstancePlan], secrets: dict[str, str]) -> PoolView:
        """Make these instances and what they share. The view includes them."""

    def share_commit(self, commit: str) -> None:
        """Tell the instances that wait for it which commit to fetch."""

    def set_gate(self, value: str) -> None:
        """Give the wrappers the leader's address, or the word that ends their commands."""

    def close(self, overdue: bool) -> None:
        """End the containers: with their grace time, unless that has run out. Their logs stay readable."""

    def delete(self, force: bool) -> None: ...
