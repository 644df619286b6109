"""What the console needs of a pool."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager

from jobs.lifecycle.drivers.shells import AnyShell
from jobs.lifecycle.drivers.status import PoolStatus
from jobs.lifecycle.drivers.target import Target
from jobs.models import Instance
from jobs.planning import InstancePlan, Plan
from pools.models import Pool


class Driver(ABC):
    """Serves one attempt in one pool, for one reconciliation. Every method may be repeated without harm."""

    def __init__(self, pool: Pool, plan: Plan, known: list[Instance]) -> None:
        self.pool, self.plan, self.known = plan.resolved.pools[pool.name], plan, known

    @abstractmethod
    def observe(self) -> PoolStatus:
        """Read the instances. This comes first, and the other methods act on what it found."""

    @abstractmethod
    def create(self, instances: list[InstancePlan], secrets: dict[str, str]) -> PoolStatus:
        """Create these instances and what they share. Return a status that includes them."""

    def create_replacements(self, instances: list[InstancePlan]) -> PoolStatus:
        """Create instances beside those that run. Only a driver that runs a kind with such roles has this."""
        raise NotImplementedError

    def delete_instance(self, name: str, force: bool) -> None:
        """Delete an instance that is to be replaced. With `force`, its node need not confirm that."""
        raise NotImplementedError

    @abstractmethod
    def share_commit(self, commit: str) -> None:
        """Tell the instances that wait for it which commit to fetch."""

    @abstractmethod
    def admit_peers(self, addresses: list[str]) -> None:
        """Let the instances in the attempt's other pools reach these."""

    @abstractmethod
    def share_addresses(self, script: str) -> None:
        """Give the wrappers the script that holds every instance's address."""

    @abstractmethod
    def share_rank_table(self, table: str) -> None:
        """Give the instances HCCL's rank table."""

    @abstractmethod
    def set_barrier(self, value: str) -> None:
        """Give the wrappers the leader's address, or the word that ends their commands."""

    @abstractmethod
    def check_progress(self, names: set[str]) -> dict[str, str | None]:
        """Run progress.sh for these instances. Return its output, or None where there was no answer."""

    @abstractmethod
    def take_stacks(self, name: str, may_spy: bool, rounds: int, pids: list[int]) -> str | None:
        """Run stacks/take.sh for an instance, even without `observe`. Return None if there was no answer."""

    @abstractmethod
    def remove_finalizers(self) -> None:
        """Let the instances whose results are known be deleted."""

    @abstractmethod
    def stop_containers(self, overdue: bool) -> None:
        """End the containers, with their grace time unless that has run out. Their logs stay readable."""

    @abstractmethod
    def delete(self, force: bool) -> None:
        """Delete all that the attempt has in the pool."""

    @staticmethod
    @abstractmethod
    def open_shell(target: Target) -> AbstractAsyncContextManager[AnyShell]:
        """Start a shell in an instance. Leaving the context hangs up. Raises `ClusterError`."""
