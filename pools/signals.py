from collections.abc import Iterable

from django.dispatch import Signal

from accounts.hints import hint
from pools.models import Pool

# Sent after an admin's change is committed, since a waiting job may now fit.
capacity_changed = Signal()

# The hint group of pages that show several pools; each pool has a group of its own too.
POOLS_GROUP = "pools"


def hint_pools(pools: Iterable[Pool]) -> None:
    """Refresh the open pages of these pools, after a change to them or to their allocations."""
    for group in (POOLS_GROUP, *(pool.hint_group for pool in pools)):
        hint(group)
