"""Shares the work among the watchers: the jobs in shards, each pool's and cluster's watches, and the timers.

A lease that lapses harms nothing until another watcher takes it. What two holders then do at once is safe to
do twice, but for writing a log, which is fenced.
"""

import asyncio
import time
from collections.abc import Iterable
from datetime import timedelta
from math import ceil, inf

from django.db import connection
from django.db.models import ExpressionWrapper, Q
from django.db.models.fields import BooleanField

from jobs.models import WatcherLease, health
from jobs.models.lease import Lease, is_leased
from jobs.watcher.shards import SHARDS, shard_of

TIMERS, MEMBER = "timers", "watcher "
TERM = timedelta(seconds=3)
RENEW_SECONDS = 1


def wait_for_first_release() -> None:
    """Wait until its watcher has ended, which writes logs unfenced. A migration has kept that one's lease."""
    while health.holds("active watcher"):
        time.sleep(RENEW_SECONDS)
    connection.close()


class Leases:
    """One watcher's. A watcher with the name of an earlier one takes that one's place at once."""

    def __init__(self, holder: str = "") -> None:
        rows = WatcherLease.objects.all()
        self.holder = holder or Lease(rows, TERM).holder
        self.held: frozenset[str] = frozenset()
        self.is_alone = True
        self._renewed_at = -inf
        self._patient_until = -inf

    def has_job(self, job_id: str) -> bool:
        return shard_of(job_id) in self.held

    async def wait_until_sure(self) -> None:
        """Wait out a time in which another watcher may have taken the leases, as after a pause."""
        while time.monotonic() - self._renewed_at > TERM.total_seconds():
            await asyncio.sleep(RENEW_SECONDS / 10)

    def note(self, held: frozenset[str], asked_at: float) -> None:
        self.held, self._renewed_at = held, asked_at

    def share(self, watches: Iterable[str]) -> frozenset[str]:
        """Renew the leases, take free ones up to a fair share, and give up the rest. Return those held."""
        member, groups = MEMBER + self.holder, [set(SHARDS), {TIMERS, *watches}]
        wanted = {member}.union(*groups)
        self._lease(Q()).renew()
        live = ExpressionWrapper(is_leased(), BooleanField())
        rows = list(WatcherLease.objects.annotate(live=live).values_list("name", "lease_holder", "live"))
        ours = {name for name, holder, _live in rows if holder == self.holder}
        theirs = {name for name, holder, is_live in rows if holder != self.holder and is_live}
        if -inf < self._renewed_at < time.monotonic() - TERM.total_seconds():
            # The database may have been away for all. The others get time to renew theirs.
            self._patient_until = time.monotonic() + TERM.total_seconds()
        if time.monotonic() < self._patient_until:
            theirs = {name for name, holder, _live in rows if holder not in ("", self.holder)}
        watchers = 1 + sum(name.startswith(MEMBER) for name in theirs)
        self.is_alone = watchers == 1

        kept = {member}
        for group in groups:
            in_order = sorted(group & ours) + sorted(group - ours - theirs)
            kept.update(in_order[: ceil(len(group) / watchers)])
        known = {name for name, _holder, _live in rows}
        if ours - kept:
            self._lease(Q(name__in=ours - kept)).release()
        if known - wanted - theirs:
            WatcherLease.objects.filter(~is_leased(), name__in=known - wanted - theirs).delete()
        if new := kept - ours:
            WatcherLease.objects.bulk_create(
                [WatcherLease(name=name) for name in sorted(new)], ignore_conflicts=True
            )
            self._lease(Q(name__in=new)).take()
            kept = set(WatcherLease.objects.filter(lease_holder=self.holder).values_list("name", flat=True))
        return frozenset(kept)

    def release(self) -> None:
        self._lease(Q()).release()

    def _lease(self, rows: Q) -> Lease:
        return Lease(WatcherLease.objects.filter(rows), TERM, self.holder)
