"""Clusters whose scheduler places pods at random, and late, under the real ledger."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from jobs.admission.causes import Cause
from jobs.admission.fit import Demand, Group
from jobs.admission.ledger import Ledger, PoolState, Request
from jobs.plan import Placement
from pools.capacity import Holder
from pools.sizes import Size

START = datetime(2030, 1, 1, tzinfo=UTC)
TICK = timedelta(minutes=1)


def demand(count, cards=0, cpu=0, apart=False):
    return Demand(groups=[Group(Size(cpu=cpu, accelerators=cards), count, apart)])


@dataclass
class Run:
    request: Request
    ticks_left: int
    placements: dict = field(default_factory=dict)
    pods: list = field(default_factory=list)  # (node UID, Holder)

    def unplaced(self):
        for pool, need in self.request.demands.items():
            placed = sum(holder.pool == pool for _uid, holder in self.pods)
            yield from [(pool, need.groups[0])] * (need.count - placed)


class World:
    def __init__(self, pools, quotas, random):
        self.pools, self.quotas, self.random = pools, quotas, random
        self.now, self.queue, self.running, self.started = START, [], [], {}

    def submit(self, name, demands, ticks, workspace=1, priority=0):
        self.queue.append(Run(Request(name, workspace, priority, self.now, demands), ticks))

    def nodes(self, pool):
        pods = [pod for run in self.running for pod in run.pods]
        return [replace(n, ours=[holder for uid, holder in pods if uid == n.uid]) for n in self.pools[pool]]

    def ledger(self):
        ledger = Ledger({name: PoolState(self.nodes(name), self.quotas[name]) for name in self.pools})
        for run in self.running:
            for pool, need in run.request.demands.items():
                task = (run.request.job_id, 1, pool)
                ledger.count_in(task, run.request.workspace, need, run.placements[pool], fresh=True)
        return ledger

    def admit(self):
        ledger = self.ledger()
        for run in sorted(self.queue, key=lambda run: run.request.turn):
            verdict = ledger.consider(run.request)
            if isinstance(verdict, Cause):
                ledger.wait(run.request, verdict, self.now)
                continue
            ledger.start(run.request, verdict)
            run.placements = {pool: Placement(arch=spot.arch) for pool, spot in verdict.items()}
            self.queue.remove(run)
            self.running.append(run)
            self.started[run.request.job_id] = self.now

    def schedule(self, share):
        pending = [(run, pool, group) for run in self.running for pool, group in run.unplaced()]
        for run, pool, group in self.random.sample(pending, int(len(pending) * share)):
            taken = {uid for uid, _holder in run.pods} if group.apart else set()
            nodes = [
                node
                for node in self.nodes(pool)
                if node.usable
                and node.uid not in taken
                and run.placements[pool].arch in ("", node.arch)
                and node.free.room_for(group.size, 1)
            ]
            if nodes:
                run.pods.append(
                    (self.random.choice(nodes).uid, Holder(run.request.job_id, 1, pool, 0, group.size))
                )

    def tick(self):
        for share in (0.5, 1):
            self.admit()
            self.schedule(share)
        for run in self.running:
            run.ticks_left -= not any(run.unplaced())
        self.running = [run for run in self.running if run.ticks_left]
        self.now += TICK
