"""Keeps a namespace's ResourceQuota for a job that it has turned away. Its size is unknown to the console."""

import math

from jobs.admission.scheduler.snapshot import PoolState, Request, Share
from jobs.models import Reason, Why, because

# For so long, later jobs of the same priority may still pass.
PASSING_TIME = 300


class NamespaceQuotas:
    def __init__(self, pools: dict[str, PoolState], now: float) -> None:
        self.pools, self.now = pools, now
        self._kept_below: dict[
            tuple[str, str, str], float
        ] = {}  # A priority, by pool, namespace and resource.

    def keep_while_waiting(self, request: Request) -> None:
        self.keep(request, math.inf if self.now - request.since >= PASSING_TIME else request.priority)

    def keep(self, request: Request, below: float = math.inf) -> None:
        for pool, demand in request.shape.demands.items():
            for resource in demand.short_of:
                key = self._key(request, pool, resource)
                self._kept_below[key] = max(below, self._kept_below.get(key, below))

    def obstacle(self, request: Request) -> Reason | None:
        for pool, demand in request.shape.demands.items() if self._kept_below else ():
            keys = (self._key(request, pool, name) for group in demand.groups for name in group.requests)
            if any(request.priority < self._kept_below.get(key, -math.inf) for key in keys):
                return because(Why.RESERVED, pool=pool)
        return None

    def _key(self, request: Request, pool: str, resource: str) -> tuple[str, str, str]:
        return pool, self.pools[pool].shares.get(request.workspace, Share()).namespace, resource
