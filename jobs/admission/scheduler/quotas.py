"""Workspaces' quotas and members' limits: what a job takes of them, and which jobs borrow."""

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum, auto
from functools import cache
from typing import NamedTuple

from django.template.defaultfilters import filesizeformat

from jobs.admission.scheduler.snapshot import Admitted, PoolState, Request, Shape, Share
from jobs.models import Reason, Why, because
from pools.capacity.amounts import Amounts
from pools.quota import Charge, Quota
from pools.sizes import format_cpu

REASONS = {
    (False, "cards"): Why.WORKSPACE_QUOTA,
    (False, "cpu"): Why.WORKSPACE_CPU_QUOTA,
    (False, "memory"): Why.WORKSPACE_MEMORY_QUOTA,
    (True, "cards"): Why.MEMBER_LIMIT,
    (True, "cpu"): Why.MEMBER_CPU_LIMIT,
    (True, "memory"): Why.MEMBER_MEMORY_LIMIT,
}


class Standing(IntEnum):
    GUARANTEED = auto()  # Within a quota.
    DISPLACING = auto()  # The same, but only by pushing its workspace's preemptible jobs beyond it.
    UNLIMITED = auto()  # No quota applies to it.
    BORROWING = auto()

    @property
    def guaranteed(self) -> bool:
        return self in (Standing.GUARANTEED, Standing.DISPLACING)


class Limit(NamedTuple):
    """A quota or a member's limit. The scheduler counts it like a node on which the whole job must fit."""

    key: str
    pool: str
    of_member: bool
    total: Amounts
    asked: Amounts

    def shortage(self, free: Amounts, unit: str) -> Reason | None:
        for name, asked in self.asked.items():
            if asked > free[name]:
                figures = {"quota": self.total[name], "held": self.total[name] - free[name], "cards": asked}
                show = {"cards": int, "cpu": format_cpu, "memory": filesizeformat}[name]
                shown = {label: show(amount) for label, amount in figures.items()}  # type: ignore[operator]
                return because(REASONS[self.of_member, name], pool=self.pool, unit=unit, **shown)
        return None


class Quotas:
    def __init__(self, pools: dict[str, PoolState]) -> None:
        self.pools = pools
        self._held: defaultdict[tuple[str, int], Charge] = defaultdict(Charge)
        self._limits = cache(self._find_limits)
        self._with_quota = {
            (name, workspace): share.quota
            for name, pool in pools.items()
            for workspace, share in pool.shares.items()
            if share.quota != Quota()
        }

    def limits(self, request: Request) -> list[Limit]:
        """Return those that the job may not exceed."""
        return self._limits(request.shape, request.workspace, request.owner, request.terms.preemptible)

    def standing(self, request: Request) -> Standing:
        """Return how the job would stand after those that `count` has been given."""
        standing = Standing.UNLIMITED
        for pool, charge in request.shape.charges.items():
            if (quota := self._with_quota.get((pool, request.workspace))) and quota.applies_to(charge):
                if quota.exceeded(self._held[pool, request.workspace], charge):
                    return Standing.BORROWING if request.terms.preemptible else Standing.DISPLACING
                standing = Standing.GUARANTEED
        return standing

    def borrows(self, request: Request) -> bool:
        return self.standing(request) is Standing.BORROWING

    def count(self, request: Request) -> None:
        for pool, charge in request.shape.charges.items():
            if (key := (pool, request.workspace)) in self._with_quota:
                self._held[key] = self._held[key].plus(charge)

    def count_admitted(self, admitted: Iterable[Admitted]) -> dict[Admitted, Standing]:
        """Return how each stands. A quota covers first the jobs that cannot be preempted, then the others
        by priority and age.
        """
        standings = dict.fromkeys(admitted, Standing.UNLIMITED)
        if self._with_quota:
            for job in sorted(standings, key=_claim_on_quota):
                standings[job] = self.standing(job.request)
                if not job.leaving and standings[job] is not Standing.BORROWING:
                    self.count(job.request)
        return standings

    def _find_limits(self, shape: Shape, workspace: int, owner: int, preemptible: bool) -> list[Limit]:
        found = []
        for name, charge in shape.charges.items():
            if pool := self.pools.get(name):
                share = pool.shares.get(workspace, Share())
                # Where nodes are unknown, nobody can tell what is idle, or what to take back.
                if not preemptible or pool.nodes is None:
                    found.append(_limit(f"quota {name} {workspace}", name, False, share.quota, charge))
                key = f"limit {name} {workspace} {owner}"
                found.append(_limit(key, name, True, share.member_limit, charge))
        return [limit for limit in found if limit.asked]


def _limit(key: str, pool: str, of_member: bool, quota: Quota, charge: Charge) -> Limit:
    total = {name: most for name, most in zip(quota._fields, quota, strict=True) if most is not None}
    return Limit(key, pool, of_member, total, {name: n for name in total if (n := getattr(charge, name))})


def _claim_on_quota(job: Admitted) -> tuple[bool, int, float]:
    return job.request.terms.preemptible, -job.request.priority, job.since
