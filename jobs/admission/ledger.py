"""Who may start now. The ledger knows nothing of the database or of clusters."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from jobs.admission import causes
from jobs.admission.causes import Cause
from jobs.admission.fit import Demand, Space, Spaces, fits, fits_in_any_order, pack
from jobs.plan import Placement
from pools.capacity import Node

# For so long, later jobs may pass one that waits for room. Then the room is kept for it.
PATIENCE = timedelta(minutes=5)
Task = tuple[str, int, str]  # Job, attempt and pool.


@dataclass(frozen=True)
class Request:
    job_id: str
    workspace: int
    priority: int
    since: datetime
    demands: dict[str, Demand]
    faulty_nodes: dict[str, list[str]] = field(default_factory=dict)

    @property
    def turn(self) -> tuple[int, datetime, str]:
        return (-self.priority, self.since, self.job_id)

    @cached_property
    def shape(self) -> Hashable:
        """Requests of one shape get one answer, such as the thousand jobs of a sweep."""
        demands = tuple((pool, tuple(each.groups), each.gang) for pool, each in self.demands.items())
        return self.workspace, demands, tuple((pool, *names) for pool, names in self.faulty_nodes.items())


@dataclass
class PoolState:
    nodes: list[Node] | None  # None: unknown, or another scheduler keeps the queue. Only quotas apply.
    quotas: dict[int, int | None]  # By granted workspace.
    reachable: bool = True
    scheduled: bool = True  # Kubernetes picks among these nodes: they are neither declared nor this machine.
    cards_held: Counter[int] = field(default_factory=Counter)


@dataclass(frozen=True)
class Spot:
    """The nodes on which a task may start."""

    nodes: list[str]
    arch: str = ""
    avoided: list[str] = field(default_factory=list)


class Ledger:
    """Nodes are known by UID, so pools that share a cluster draw on the same room."""

    def __init__(self, pools: dict[str, PoolState]) -> None:
        self.pools = pools
        nodes = {node.uid: node for pool in pools.values() for node in pool.nodes or []}
        self.without_us = {
            uid: Space(node.total - node.foreign, node.free_pods + len(node.ours))
            for uid, node in nodes.items()
        }
        self.placed: defaultdict[Task, list[str]] = defaultdict(list)  # The node of each of its pods.
        for uid, pod in ((uid, pod) for uid, node in nodes.items() for pod in node.ours):
            self.placed[pod.job_id, pod.attempt, pod.pool].append(uid)
        self.observed = {uid: Space(node.free, node.free_pods) for uid, node in nodes.items()}
        self.free = dict(self.observed)  # Less what is promised and not yet on a node.
        self.settling: list[tuple[Demand, set[str]]] = []  # Just admitted: Kubernetes has yet to place them.
        self.kept: defaultdict[str, set[str]] = defaultdict(set)  # For a waiting job: "cards" or "all".
        self.kept_quotas: set[tuple[str, int]] = set()
        # By shape, and good until the ledger changes.
        self._causes: dict[Hashable, Cause] = {}
        self._kept_for: set[Hashable] = set()

    def count_in(self, task: Task, workspace: int, demand: Demand, placement: Placement, fresh: bool) -> None:
        """Enter an admitted task. Instances that are on no node yet are owed room."""
        pool = self.pools[task[2]]
        pool.cards_held[workspace] += demand.cards
        if pool.nodes and (unplaced := demand.count - len(self.placed[task])) > 0:
            owed = demand.heaviest(unplaced)
            allowed = (node for node in pool.nodes if node.usable and node.name not in placement.avoid_nodes)
            taken = set(self.placed[task] if owed.groups[0].apart else [])
            among = [n.uid for n in allowed if placement.arch in ("", n.arch) and n.uid not in taken]
            self.promise(owed, among, settling=pool.scheduled and fresh)

    def start(self, request: Request, spots: dict[str, Spot]) -> None:
        self._causes.clear()
        self._kept_for.clear()
        for pool, spot in spots.items():
            self.pools[pool].cards_held[request.workspace] += request.demands[pool].cards
            self.promise(request.demands[pool], spot.nodes, settling=self.pools[pool].scheduled)

    def wait(self, request: Request, cause: Cause, now: datetime) -> None:
        impatient = cause.code == "settling" or now - request.since >= PATIENCE
        if impatient and request.shape not in self._kept_for:
            self.keep_room(request)
            self._kept_for.add(request.shape)
            self._causes.clear()

    def consider(self, request: Request) -> dict[str, Spot] | Cause:
        """Where the whole job would start, or the first cause against it. Changes nothing."""
        verdict = self._causes.get(request.shape) or self._judge(request)
        if isinstance(verdict, Cause):
            self._causes[request.shape] = verdict
        return verdict

    def _judge(self, request: Request) -> dict[str, Spot] | Cause:
        for pool in request.demands:
            if cause := self.barred(request, pool):
                return cause
        spots, free = {}, dict(self.free)
        for pool, demand in request.demands.items():
            if self.pools[pool].nodes is None:
                spots[pool] = Spot([], avoided=request.faulty_nodes.get(pool, []))
                continue
            choices = self.spots(request, pool)
            spot = next((each for each in choices if fits(demand, pick(free, each.nodes))), None)
            if spot is None:
                return causes.no_room(pool, demand, pick(free, choices[0].nodes))
            if self.is_kept(demand, spot):
                return Cause("behind", {"pool": pool})
            if not self.can_settle_together(demand, spot):
                return Cause("settling", {"pool": pool})
            spots[pool] = spot
            free |= pack(demand, pick(free, spot.nodes))[0]
        return spots

    def barred(self, request: Request, name: str) -> Cause | None:
        pool, cards = self.pools.get(name), request.demands[name].cards
        if pool is None or request.workspace not in pool.quotas:
            return Cause("not_granted", {"pool": name})
        if not pool.reachable:
            return Cause("unreachable", {"pool": name})
        quota, held = pool.quotas[request.workspace], pool.cards_held[request.workspace]
        if cards and quota is not None and held + cards > quota:
            return Cause("quota", {"pool": name, "quota": quota, "held": held, "cards": cards})
        if cards and (name, request.workspace) in self.kept_quotas:
            return Cause("behind", {"pool": name})
        return None

    def spots(self, request: Request, pool: str) -> list[Spot]:
        """One per CPU architecture, the largest first. Faulty nodes are used only if no others would do."""
        nodes = self.pools[pool].nodes or []
        usable = [node for node in nodes if node.usable]
        closed = [node.name for node in nodes if node.obstacle == "excluded"]
        faulty = request.faulty_nodes.get(pool, [])
        sound = by_architecture([node for node in usable if node.name not in faulty], nodes, closed + faulty)
        if faulty and not any(fits(request.demands[pool], pick(self.without_us, s.nodes)) for s in sound):
            return by_architecture(usable, nodes, closed)
        return sound

    def promise(self, demand: Demand, nodes: list[str], settling: bool) -> None:
        self.free |= pack(demand, pick(self.free, nodes))[0]
        if settling:
            self.settling.append((demand, set(nodes)))

    def can_settle_together(self, demand: Demand, spot: Spot) -> bool:
        """Kubernetes may place pods otherwise than we would. That must leave no job with half its pods."""
        nodes = set(spot.nodes)
        jobs = [(demand, nodes), *(job for job in self.settling if not nodes.isdisjoint(job[1]))]
        groups = [group for each, _nodes in jobs for group in each.groups]
        alike = len({group.size for group in groups}) == 1 and not any(group.apart for group in groups)
        if len(jobs) == 1 or (alike and all(theirs == nodes for _demand, theirs in jobs)):
            return True
        return all(
            fits_in_any_order(
                each, (job[0] for job in jobs[:at] + jobs[at + 1 :]), pick(self.observed, theirs)
            )
            for at, (each, theirs) in enumerate(jobs)
            if each.gang
        )

    def keep_room(self, request: Request) -> None:
        """Stop later jobs from taking what this one waits for, if waiting can ever help it."""
        spots = {}
        for name, demand in request.demands.items():
            pool = self.pools.get(name)
            if pool is None or not pool.reachable or request.workspace not in pool.quotas:
                return
            quota = pool.quotas[request.workspace]
            possible = [s for s in self.spots(request, name) if fits(demand, pick(self.without_us, s.nodes))]
            if (quota is not None and demand.cards > quota) or (pool.nodes is not None and not possible):
                return
            spots[name] = possible[0].nodes if possible else []
        # A job that waits for its own team's quota keeps nothing from other teams.
        own_team_only = any(self.barred(request, name) for name in request.demands)
        for name, demand in request.demands.items():
            if demand.cards and self.pools[name].quotas[request.workspace] is not None:
                self.kept_quotas.add((name, request.workspace))
            if not own_team_only:
                self.keep_nodes(demand, spots[name])

    def keep_nodes(self, demand: Demand, nodes: list[str]) -> None:
        short_of_cards = demand.cards and not fits(demand.only("accelerators"), pick(self.free, nodes))
        for node in nodes:
            self.kept[node].add("cards" if short_of_cards else "all")

    def is_kept(self, demand: Demand, spot: Spot) -> bool:
        wanted = {"all", "cards"} if demand.cards else {"all"}
        return any(wanted & self.kept.get(node, set()) for node in spot.nodes)


def pick(spaces: Spaces, nodes: list[str] | set[str]) -> Spaces:
    return {node: spaces[node] for node in nodes}


def by_architecture(usable: list[Node], every: list[Node], avoided: list[str]) -> list[Spot]:
    mixed = len({node.arch for node in every}) > 1
    architectures = [arch for arch, _count in Counter(node.arch for node in usable).most_common()]
    return [
        Spot([node.uid for node in usable if node.arch == arch], arch if mixed else "", avoided)
        for arch in architectures
    ] or [Spot([])]
