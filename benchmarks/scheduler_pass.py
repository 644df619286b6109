"""The time of one pass of the scheduler over a long queue, and of one forecast."""

import os
import sys
import time
from collections.abc import Callable
from random import Random

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
django.setup()

from benchmarks.report import figure, spread
from jobs.admission.scheduler import (
    Admitted,
    PoolState,
    Request,
    Shape,
    Share,
    Snapshot,
    Terms,
    forecast,
    schedule,
)
from pools.capacity import PoolNode
from pools.capacity.demand import Demand, Group
from pools.quota import Quota
from pools.sizes import GIB

NODES, WAITING, TEAMS, MEMBERS, NOW = 1000, 10_000, 50, 10, 86_400
SIZES = [(1, 1)] * 12 + [(1, 2), (1, 4), (1, 8), (2, 8), (4, 8), (16, 8)]


def requests_of(cards: int) -> dict[str, int]:
    return {"gpu": cards, "cpu": 8000 * cards, "memory": 64 * GIB * cards, "pods": 1}


def make_snapshot(share_held: float) -> Snapshot:
    """Teams have quotas and member limits. Half the jobs are preemptible, and half have a time limit."""
    random = Random(0)
    shapes = {
        (count, cards): Shape({"pool": Demand(groups=[Group(requests_of(cards), count)], accelerator="gpu")})
        for count, cards in SIZES
    }

    def request(name: str, size: tuple[int, int]) -> Request:
        team, limit = random.randrange(TEAMS), random.choice([None, random.randrange(600, NOW)])
        return Request(
            job=name,
            workspace=team,
            owner=team * MEMBERS + random.randrange(MEMBERS),
            shape=shapes[size],
            priority=random.choice([0, 0, 0, 0, 1, -1]),
            since=random.uniform(0, NOW),
            terms=Terms(random.random() < 0.5, limit, 60),
        )

    nodes = [PoolNode(f"n{at}", f"n{at}", "", "gpu", requests_of(8) | {"pods": 110}) for at in range(NODES)]
    admitted = []
    for node in nodes[: int(share_held * NODES)]:
        cards = random.choice([1, 1, 1, 2, 4, 8])
        for number in range(8 // cards):
            job, on_nodes = request(f"{node.name}-{number}", (1, cards)), {node.uid: requests_of(cards)}
            admitted.append(Admitted(job, job.since, on_nodes, NOW + job.terms.longest_stay))
    shares = dict.fromkeys(range(TEAMS), Share(Quota(8 * NODES // TEAMS), Quota(256)))
    waiting = [request(str(number), random.choice(SIZES)) for number in range(WAITING)]
    return Snapshot({"pool": PoolState(nodes, shares, min_run=300)}, admitted, waiting)


def timed(work: Callable[[Snapshot, float], object], snapshot: Snapshot) -> list[float]:
    times = []
    for _run in range(5):
        started = time.process_time()
        work(snapshot, NOW)
        times.append(time.process_time() - started)
    return times


def main() -> bool:
    held = []
    for label, snapshot in (("full", make_snapshot(1)), ("half empty", make_snapshot(0.5))):
        work = f"{WAITING:,} waiting, {len(snapshot.admitted):,} running, {NODES:,} nodes {label}"
        times = timed(schedule, snapshot)
        held.append(figure(work, spread(times), "1 s", max(times) < 1))
    figure("A forecast for the full pool", spread(timed(forecast, make_snapshot(1))))
    return all(held)


if __name__ == "__main__":
    sys.exit(not main())
