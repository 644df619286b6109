from collections.abc import Iterable

from django.dispatch import Signal

from core.broadcasts import broadcast
from pools.models import Pool

# Sent after an admin's change is committed, since a waiting job may now fit.
capacity_changed = Signal()

# Sent with `pool` and `cluster`. Each receiver returns further steps for the check-up.
checkup_started = Signal()

# The broadcast group of pages that show several pools; each pool has a group of its own too.
POOLS_GROUP = "pools"


def broadcast_pools(pools: Iterable[Pool]) -> None:
    """Refresh the open pages of these pools, after a change to them or to their allocations."""
    for group in (POOLS_GROUP, *(pool.broadcast_group for pool in pools)):
        broadcast(group)
