"""One pass over the queue: each job in its turn starts, preempts, reserves or just waits."""

from collections.abc import Callable, Hashable

from jobs.admission.scheduler.backfill import Reservations
from jobs.admission.scheduler.clearing import Clearing, clear
from jobs.admission.scheduler.decisions import Decisions, Preemption, Reservation, Start
from jobs.admission.scheduler.elastic import grow
from jobs.admission.scheduler.fit import Capacity, Part, parts_of_limits
from jobs.admission.scheduler.namespaces import NamespaceQuotas
from jobs.admission.scheduler.quotas import Standing
from jobs.admission.scheduler.snapshot import Admitted, Request, Snapshot, Turn
from jobs.admission.scheduler.victims import Victims, min_run
from jobs.models import Reason, Why, because
from pools.capacity.packing import FreeResources

# These bound the time of a pass, during which the admitter holds SQLite's only write lock.
MOST_STARTS = 100
MOST_SEARCHED = 40_000  # Nodes and jobs, in all searches for victims.
MOST_PREEMPTORS = 4
MOST_FURTHER_RESERVATIONS = 4
# After this long, a job reserves as soon as a later one of its own workspace would pass it.
PASSING_TIME = 6 * 3600
MOST_RESERVING_TEAMS = 3  # Each reservation keeps accelerators idle.


class Pass:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self.snapshot, self.now = snapshot, now
        self.decisions, self.capacity = Decisions(), Capacity(snapshot)
        self.reservations, self.victims = Reservations(self.capacity, now), Victims(self.capacity, now)
        self.namespaces = NamespaceQuotas(snapshot.pools, now)
        self.placing_in: set[str] = set()  # Pools that admit nothing until Kubernetes has placed some pods.
        self.reserved_in: set[str] = set()
        self.reserving_teams: set[int] = set()
        self.unreserved: dict[Hashable, tuple[Request, Standing]] = {}  # Each kind's first.
        self.further_reservations = self.searched = self.preemptors = self.claims = 0
        self.no_victims: set[Hashable] = set()
        self.answers: dict[Hashable, Reason] = {}  # Good until something starts.
        for job in snapshot.admitted:
            if job.fresh and job.request.shape.pools:
                self.namespaces.keep(job.request)

    def take_turn(self, request: Request, standing: Standing) -> None:
        self.decisions.order.append(request)
        shape = request.shape
        if len(self.decisions.starts) == MOST_STARTS or not self.placing_in.isdisjoint(shape.pools):
            return
        like = shape, request.workspace, request.owner, request.priority, request.terms, standing
        if cause := self.answer(request, like, lambda: self.start_or_wait(request, standing)):
            self.decisions.waits[request.job] = cause

    def answer(self, request: Request, like: Hashable, find: Callable[[], Reason | None]) -> Reason | None:
        """Return what `find` does, or what it did for a `like` job if nothing has started since."""
        usual = request.turn is Turn.USUAL and not (request.held_back or request.preempted_by)
        if usual and like in self.answers:
            return self.answers[like]
        cause = find()
        if usual and cause and cause.code is not Why.PREEMPTING:
            self.answers[like] = cause
        return cause

    def start_or_wait(self, request: Request, standing: Standing) -> Reason | None:
        if cause := self.capacity.obstacle(request):
            return cause
        if not (cause := request.held_back or self.namespaces.obstacle(request)):
            found = self.find_room_in_turn(request)
            if isinstance(found, Start):
                return self._start(grow(found, self.capacity.quotas, self._find_room), standing)
            if self.preempt(request, standing):
                return because(Why.PREEMPTING)
            self._wait(request, standing)
            cause = found
        if not self.capacity.over_limit(request):
            self.namespaces.keep_while_waiting(request)
        return cause

    def find_room_in_turn(self, request: Request) -> Start | Reason:
        found = self._find_room(request)
        if isinstance(found, Start) and self._reserve_ahead_of(request):
            return self._find_room(request)
        return found

    def _find_room(self, request: Request) -> Start | Reason:
        """Return how the job can start without delaying one that has a reservation, or why it cannot."""
        found = self.capacity.over_limit(request) or self.capacity.find_nodes(request.shape)
        if isinstance(found, Reason):
            return found
        outlasted = self.reservations.outlasted(self.now + request.terms.longest_stay)
        start = self._outside(request, outlasted) if outlasted else Start(request, *found)
        if isinstance(start, Start) or not request.terms.preemptible:
            return start
        # It can be gone in time if it is preempted.
        stay = min_run(request, self.capacity.pools) + request.terms.grace
        strict = self.reservations.outlasted(self.now + stay)
        lent = set(outlasted).difference(strict)
        lenders = [each for place in lent for each in self.reservations.places[place].requests]
        if not lenders or any(request.job in each.preempted_by for each in lenders):
            return start
        start = self._outside(request, strict)
        passed = frozenset(each.job for each in lenders)
        return start._replace(passed=passed) if isinstance(start, Start) else start

    def _outside(self, request: Request, reserved: list[str]) -> Start | Reason:
        closed = self.reservations.closed(self.reservations.most_taken(request, reserved))
        for limit in self.capacity.limits(request):
            if limit.key in closed:
                return because(Why.RESERVED, pool=limit.pool)
        found = self.capacity.find_nodes(request.shape, closed)
        return found if isinstance(found, Reason) else Start(request, *found)

    def _start(self, start: Start, standing: Standing) -> Reason | None:
        request, capacity = start.request, self.capacity
        tasks = {
            pool: (request.shape.demands[pool], chosen.nodes)
            for pool, chosen in start.candidates.items()
            if capacity.pools[pool].scheduled and chosen.nodes
        }
        for pool, task in tasks.items():
            if not capacity.placing.has_room_for(*task):
                self.placing_in |= self.snapshot.sharing_nodes_with(request.shape.pools)
                return because(Why.PLACEMENT_PENDING, pool=pool)
        for task in tasks.values():
            capacity.placing.add(*task)
        gone_by = self.now + request.terms.longest_stay
        most = self.reservations.most_taken(request, self.reservations.outlasted(gone_by))
        closed = self.reservations.closed(most)
        self.reservations.use_spare({place: each for place, each in most.items() if place not in closed})
        capacity.take(Admitted(request, self.now, start.on_nodes, gone_by), start.on_nodes)
        if standing is not Standing.BORROWING:
            capacity.quotas.count(request)
        self.namespaces.keep(request)  # Its pods are yet to be made.
        self.decisions.starts.append(start)
        self.answers.clear()
        return None

    def preempt(self, request: Request, standing: Standing) -> bool:
        """Claim the room of jobs that are ending, and of victims if that is not enough."""
        rights = self.victims.rights(request, standing)
        if self.claims == MOST_STARTS or not (rights or request.turn is Turn.PREEMPTING):
            return False
        like = request.shape, rights, *(limit.key for limit in self.capacity.limits(request))
        searched_enough = self.searched >= MOST_SEARCHED or self.preemptors >= MOST_PREEMPTORS
        if request.turn is Turn.USUAL and (like in self.no_victims or searched_enough):
            return False
        for parts in self.capacity.ways_to_fit(request):
            free = self.reservations.free_soon(parts)
            if found := clear(parts, free, {}, ()) or self._find_victims(request, standing, parts, free):
                self.claims += 1
                self.reservations.keep(request, found, ())
                self._note_reservation(request, found, self.now, Turn.PREEMPTING)
                if standing is not Standing.BORROWING:
                    self.capacity.quotas.count(request)
                return True
        self.no_victims.add(like)
        return False

    def _find_victims(
        self, request: Request, standing: Standing, parts: list[Part], free: FreeResources
    ) -> Clearing | None:
        grounds, awaited = self.victims.of(request, standing), self.reservations.awaited
        ready = [
            job for job in grounds if job not in awaited and self.victims.protected_until(job) <= self.now
        ]
        self.searched += len(grounds) + len(free)
        found = self.victims.choose(parts, free, ready)
        self.preemptors += bool(found)
        for job in found.gone if found else ():
            self.decisions.preemptions.append(Preemption(job, request, because(grounds[job])))
            self.reservations.expect_end([job])
        return found

    def _wait(self, request: Request, standing: Standing) -> None:
        """Reserve for the job if it is the first to wait for its pools, or for one of its limits."""
        limits, free = self.capacity.limits(request), self.capacity.free
        if short := [limit for limit in limits if limit.shortage(free[limit.key], "")]:
            # It keeps no node from other teams, and no quota from other members.
            if not any(limit.key in self.reservations.places for limit in short):
                self._reserve(request, standing, parts_of_limits(short))
        elif request.turn is not Turn.USUAL or not self.reserved_in.issuperset(request.shape.pools):
            self._reserve(request, standing)
        else:
            kind = request.shape, request.workspace, request.priority
            self.unreserved.setdefault(kind, (request, standing))

    def _reserve_ahead_of(self, later: Request) -> bool:
        """Reserve for the jobs that `later` must not keep waiting. Returns whether there were any."""
        before = self.further_reservations
        for kind, (request, standing) in list(self.unreserved.items()):
            if self.further_reservations == MOST_FURTHER_RESERVATIONS:
                break
            if self._outranks(request, later):
                del self.unreserved[kind]
                self.further_reservations += 1
                self._reserve(request, standing)
        return self.further_reservations > before

    def _outranks(self, request: Request, later: Request) -> bool:
        if set(request.shape.pools).isdisjoint(later.shape.pools):
            return False
        teams = self.reserving_teams
        may_reserve = request.workspace not in teams and len(teams) < MOST_RESERVING_TEAMS
        overdue = request.workspace == later.workspace and self.now - request.since >= PASSING_TIME
        return request.priority > later.priority or (overdue and may_reserve)

    def _reserve(self, request: Request, standing: Standing, only: list[Part] | None = None) -> None:
        for parts in self.capacity.ways_to_fit(request):
            found, in_the_way = self.earliest(request, standing, only or parts)
            if not only:
                self.reserved_in.update(request.shape.pools)
                self.reserving_teams.add(request.workspace)
            if found:
                self.reservations.keep(request, found, in_the_way)
                # A job that needs one other to end loses nothing if the order changes before that.
                collects = len(found.gone) > 1 or request.turn is not Turn.USUAL
                turn = Turn.RESERVED if collects else Turn.USUAL
                self._note_reservation(request, found, max(in_the_way, default=self.now), turn)
                return

    def earliest(
        self, request: Request, standing: Standing, parts: list[Part]
    ) -> tuple[Clearing | None, list[float]]:
        """Return the room that the job could reserve, and by when each job in its way is gone."""
        ends = {job: job.gone_by for job in self.capacity.jobs_in(parts)}
        for job in ends.keys() & self.victims.of(request, standing).keys():
            ends[job] = min(ends[job], self.victims.protected_until(job) + job.request.terms.grace)
        found = self.reservations.earliest(parts, ends)
        return found, [ends[job] for job in found.gone] if found else []

    def _note_reservation(self, request: Request, clearing: Clearing, start_by: float, turn: Turn) -> None:
        pools = (self.capacity.pools[name] for name in request.shape.pools)
        nodes = {pool.names[uid] for pool in pools for uid in clearing.needs if uid in pool.names}
        self.decisions.reservations[request.job] = Reservation(sorted(nodes), start_by, turn)
