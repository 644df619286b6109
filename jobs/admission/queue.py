"""The waiting jobs, and what each would ask of its pools under their present settings."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache

import orjson
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from accounts.models import Workspace
from jobs.admission import history, loading
from jobs.admission.allocator import Allocator
from jobs.admission.scheduler import Choice, Choices, Request, Shape, Snapshot, Terms, Turn
from jobs.models import HELD, Job, State, Why, because
from jobs.nodes.faults import avoided_by_owners
from jobs.planning import Invalid, JobSpec, Plan, ResolvedSpec, make_plan, require
from jobs.planning.demands import plan_to_demands, smallest
from jobs.planning.spec import Assignment
from jobs.submission.assignments import Open, is_ruled_out, open_assignments
from jobs.submission.preflight import PreparedJob
from jobs.submission.preflight.targets import check_names
from jobs.submission.resolve import federation_network, snapshot_with_nodes
from pools.models import Allocation, Pool
from pools.snapshot import PoolSnapshot

# Only these bear on a request, so the thousand jobs of a sweep are planned once.
JOB_FIELDS = (
    *("kind", "federation", "one_per_node", "slots", "min_instances"),
    *("preemptible", "time_limit_seconds", "stop_grace_seconds", "retention"),
)
TASK_FIELDS = ("pool", "instances", "flavor", "resources", "roles")
CHOICE_FIELDS = ("tasks", "split", "port", "continues", "after")
COLUMNS = (
    *("workspace", "spec", "priority", "created_at", "requeued_at", "waiting", "preempted_by", "avoid_nodes"),
    *("reason_code", "reason_args", "estimated_start", "estimate_basis", *history.LIKENESS_FIELDS),
    *("started_at", "ruled_out"),
)


def waiting_jobs() -> QuerySet[Job]:
    """Return the jobs that admission has yet to admit or refuse."""
    admitted = Allocation.objects.filter(
        attempt__job=OuterRef("pk"), attempt__number=OuterRef("attempt_number")
    )
    due = Q(not_before=None) | Q(not_before__lte=timezone.now())
    jobs = Job.objects.filter(due, ~Exists(admitted), state=State.QUEUED, stop_requested_at=None, refusal="")
    in_line = ~Q(reason_code=Why.QUOTA_FULL) | Q(reason_args__has_key="short_of") | ~Q(assignment=[])
    return jobs.filter(in_line).exclude(reason_code__in=HELD).order_by("created_at", "pk")


@dataclass
class Queue:
    snapshot: Snapshot
    allocator: Allocator
    past_runs: loading.PastRuns
    jobs: dict[str, Job] = field(default_factory=dict)  # The waiting ones.
    faults: dict[str, Exception] = field(default_factory=dict)  # Of those that the snapshot lacks.

    def with_new(self, prepared: PreparedJob, owner: int, without: str = "") -> Snapshot:
        """Return the snapshot as if that job had just been submitted, perhaps in place of another."""
        spec, job_id = prepared.spec, prepared.plan.resolved.job_id
        job = Job(
            id=job_id,
            workspace=prepared.workspace,
            owner_id=owner,
            spec=spec.stored(),
            priority=spec.priority,
        )
        request = Requests(self).of(job)
        others = [each for each in self.snapshot.waiting if each.job not in (without, request.job)]
        return replace(self.snapshot, waiting=[*others, request])


def load_queue(with_history: bool = False) -> Queue:
    allocations, past_runs = loading.active_allocations(), history.past_runs() if with_history else {}
    queue = Queue(loading.load_snapshot(allocations, past_runs), Allocator(allocations), past_runs)
    requests, waiting = Requests(queue), []
    for job in waiting_jobs().only(*COLUMNS):
        queue.jobs[job.pk] = job
        try:
            waiting.append(requests.of(job))
        except Exception as fault:  # One job must not hold up the others.
            queue.faults[job.pk] = fault
    queue.snapshot = replace(queue.snapshot, waiting=waiting)
    return queue


def terms_of(plan: Plan) -> Terms:
    retention = min(plan.retention_seconds(pool) for pool in plan.resolved.pools)
    terms = Terms(plan.spec.preemptible, plan.time_limit_seconds, plan.spec.stop_grace_seconds, retention)
    if least := plan.spec.min_instances:
        return terms._replace(least_instances=least, most_instances=len(plan.instances))
    return terms


class Requests:
    """Makes jobs into requests, for one round of admission: it does not notice a later change of settings."""

    def __init__(self, queue: Queue) -> None:
        self._queue, self._avoided = queue, avoided_by_owners()
        self._planned, self._snapshot = cache(self._plan), cache(self._snapshot_of)
        self._pool = cache(lambda name: Pool.objects.get(name=name))
        self._network = cache(federation_network)
        self._shapes: dict[bytes, Shape] = {}
        self._choices: dict[bytes, Choices] = {}

    def of(self, job: Job) -> Request:
        """Return what a job asks for. Raises `Invalid` if it names a flavor that is gone."""
        tasks = [_only(TASK_FIELDS, task) | {"command": "true"} for task in job.spec["tasks"]]
        text = orjson.dumps(_only(JOB_FIELDS, job.spec) | {"name": "job", "tasks": tasks})
        choices = self._choices_of(job, text) if job.has_choice else None
        first = choices.listed[0] if choices else self._choice(job, text, ())
        # How long an elastic job takes depends on a size that is not known yet.
        past_runs = {} if first.terms.least_instances else self._queue.past_runs
        like = past_runs and history.likeness(*(getattr(job, name) for name in history.LIKENESS_FIELDS))
        return Request(
            job=job.pk,
            workspace=job.workspace_id,
            owner=job.owner_id,
            priority=job.priority,
            since=job.waiting_since.timestamp(),
            turn=Turn(job.waiting.get("turn", Turn.USUAL)),
            preempted_by=frozenset(job.preempted_by),
            like_runs=past_runs.get(like, ()) if like else (),
            choices=choices,
            **first._asdict(),
        )

    def _choice(self, job: Job, text: bytes, assignment: Assignment) -> Choice:
        shape, terms = self._planned(text, job.workspace_id, assignment)
        demands, faulty, held_back = shape.demands, self._faulty_nodes(job, shape), None
        short_of, pool = None, job.reason_args.get("pool")
        if job.reason_code in (Why.QUOTA_FULL, Why.QUEUED) and pool in demands:
            # A namespace's quota has turned it away, and the dry run has found room only for its least.
            terms = terms._replace(most_instances=terms.least_instances)
            held_back = job.why if job.reason_code == Why.QUOTA_FULL else None
            if short_of := job.reason_args.get("short_of"):
                demands = demands | {pool: demands[pool].model_copy(update={"short_of": short_of})}
        if (port := job.spec.get("port")) in self._queue.allocator.ports and any(
            d.ports for d in demands.values()
        ):
            held_back = because(Why.PORT_IN_USE, port=port)
        shape = self._shared(Shape(demands, faulty)) if short_of or faulty else shape
        return Choice(assignment, shape, terms, held_back)

    def _choices_of(self, job: Job, text: bytes) -> Choices:
        own = job.pk if job.started_at or job.ruled_out or "pool" in job.reason_args else ""
        alike = [own, job.workspace_id, job.owner_id, job.avoid_nodes, _only(CHOICE_FIELDS, job.spec)]
        if (key := text + orjson.dumps(alike)) not in self._choices:
            self._choices[key] = self._find_choices(job, text, open_assignments(job))
        return self._choices[key]

    def _find_choices(self, job: Job, text: bytes, left: Open) -> Choices:
        listed, faults = [], []
        for assignment in left.assignments:
            try:
                listed.append(self._choice(job, text, assignment))
            except Invalid as fault:
                faults.append(fault)
        if not listed:
            raise faults[0]

        @cache
        def plan_split(assignment: Assignment) -> Choice | None:
            return None if is_ruled_out(job, assignment) else self._choice(job, text, assignment)

        return Choices(listed, plan_split if left.may_split else None)

    def _faulty_nodes(self, job: Job, shape: Shape) -> dict[str, list[str]]:
        """Return those that its earlier attempts, or its owner's other jobs, found at fault."""
        faulty = dict(job.avoid_nodes)
        for pool in map(self._pool, shape.pools if self._avoided else ()):
            # Where Trainshed does not see whether the job fits without them, avoiding them could block it.
            sees_fit = not pool.queue_system and pool.declared_nodes is None
            if sees_fit and (names := self._avoided.get((job.owner_id, pool.cluster_id))):
                faulty[pool.name] = sorted({*names, *faulty.get(pool.name, [])})
        return faulty

    def _plan(self, text: bytes, workspace_id: int, assignment: Assignment) -> tuple[Shape, Terms]:
        spec = JobSpec.model_validate(orjson.loads(text))
        spec = spec.assigned(assignment) if assignment else spec
        resolved = ResolvedSpec(
            job_id="",
            installation="",
            spec=spec,
            pools={task.pool: self._snapshot(task.pool, workspace_id) for task in spec.tasks},
            federation_network=self._network(spec.federation),
        )
        require(check_names(resolved))
        plan = make_plan(resolved)
        return self._shared(Shape(plan_to_demands(smallest(plan)))), terms_of(plan)

    def _shared(self, shape: Shape) -> Shape:
        demands = {pool: each.model_dump_json() for pool, each in shape.demands.items()}
        return self._shapes.setdefault(orjson.dumps([demands, shape.faulty_nodes]), shape)

    def _snapshot_of(self, name: str, workspace_id: int) -> PoolSnapshot:
        return snapshot_with_nodes(self._pool(name), Workspace.objects.get(pk=workspace_id))


def _only(names: Iterable[str], part: dict) -> dict:
    return {name: part[name] for name in names if name in part}
