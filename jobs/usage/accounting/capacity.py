"""Records each pool's capacity as it changes, so that a chart of the past shows that time's."""

from collections import Counter, defaultdict
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from django.db import IntegrityError
from django.db.models import Max, QuerySet

from jobs.models import CapacityChange
from jobs.usage.accounting.periods import Period
from pools.capacity.sources import nodes_of
from pools.models import Pool


class Stretch(NamedTuple):
    """A time in which a capacity was known and stayed the same, in steps from a period's start."""

    start: float
    end: float
    cards: int
    shared: bool


def record() -> None:
    """Store the capacity of each pool in which it differs from the last one stored."""
    pools = list(Pool.objects.select_related("profile").defer("kubeconfig", "secret_env"))
    nodes = nodes_of(pools)
    cards = {  # By node and kind of card.
        pool.pk: {(node.uid, node.accelerator): node.total.accelerators for node in seen}
        for pool in pools
        if (seen := nodes[pool.pk]) is not None and (pool.reachable or pool.declared_nodes is not None)
    }
    pools_on = Counter(node for own in cards.values() for node, count in own.items() if count)
    stored = {each.pool_id: (each.cards, each.shared) for each in _latest(CapacityChange.objects.all())}
    for pool in pools:
        own = cards.get(pool.pk)
        total = None if own is None else sum(own.values())
        shared = any(pools_on[node] > 1 for node in own or ())
        if (total, shared) != stored.get(pool.pk, (None, False)):
            with suppress(IntegrityError):  # The pool was just deleted.
                pool.capacity_changes.create(cards=total, shared=shared)


def history(pools: QuerySet[Pool], period: Period) -> dict[str, list[Stretch]]:
    """Return each pool's stretches, by its name. Before, between and after them its capacity is unknown."""
    changes = CapacityChange.objects.filter(pool__in=pools, at__lt=period.end)
    relevant = _latest(changes.filter(at__lte=period.start)) | changes.filter(at__gt=period.start)
    rows = relevant.order_by("at", "pk").values_list("pool__name", "at", "cards", "shared")
    by_pool = defaultdict(list)
    for pool, at, cards, shared in rows:
        by_pool[pool].append((max((at - period.start) / period.step, 0), cards, shared))
    return {
        pool: [
            Stretch(start, end, cards, shared)
            for (start, cards, shared), (end, *_next) in pairwise([*own, (period.length, None, False)])
            if cards is not None
        ]
        for pool, own in by_pool.items()
    }


def _latest(changes: QuerySet[CapacityChange]) -> QuerySet[CapacityChange]:
    """Return the last of each pool's."""
    return CapacityChange.objects.filter(
        pk__in=changes.values("pool").annotate(last=Max("pk")).values("last")
    )
