"""Stores jobs that have passed pre-flight."""

from collections.abc import Mapping
from copy import copy

from accounts.models import User, Workspace
from jobs.models import Attempt, Dependency, Event, Job, Label, Parameter, Reason, State, Why, because
from jobs.models.timeline import timeline_event
from jobs.planning import JobSpec, Plan
from jobs.planning.spec import FORMAT_VERSION
from jobs.submission.dependencies import dependencies_of, why_awaited
from pools.models import Pool

BATCH = 200


def create_jobs(
    owner: User,
    workspace: Workspace,
    plan: Plan,
    pools: list[Pool],
    specs: Mapping[str, JobSpec],
    held: Reason | None = None,
    idempotency_key: str = "",
) -> list[Job]:
    """Store a job for each spec, by ID. They may differ from the plan's only in names and parameters."""
    dependencies = dependencies_of(plan.spec, workspace)
    why = next((why_awaited(each) for each in dependencies if not each.met), held or because(Why.QUEUED))
    jobs = [
        Job(
            id=job_id,
            name=spec.name,
            kind=spec.kind,
            workspace=workspace,
            owner=owner,
            spec=spec.stored(),
            spec_version=FORMAT_VERSION,
            secrets=spec.secret_env,
            idempotency_key=idempotency_key,
            instance_count=len(plan.instances),
            cards=sum(each.size.accelerators for each in plan.instances),
            priority=spec.priority,
            reason_code=why.code,
            reason_args=why.args,
        )
        for job_id, spec in specs.items()
    ]
    in_pool, submitted = Job.pools.through, because(Why.SUBMITTED, user=owner.username)
    Job.objects.bulk_create(jobs, BATCH)
    in_pool.objects.bulk_create([in_pool(job=job, pool=pool) for job in jobs for pool in pools], BATCH)
    Attempt.objects.bulk_create([Attempt(job=job) for job in jobs], BATCH)
    Event.objects.bulk_create([timeline_event(job, submitted, State.QUEUED) for job in jobs], BATCH)
    Label.objects.bulk_create(
        [row for job_id, spec in specs.items() for row in Label.rows(job_id, spec.labels)], BATCH
    )
    Parameter.objects.bulk_create(
        [row for job_id, spec in specs.items() for row in Parameter.rows(job_id, spec.parameters)], BATCH
    )
    Dependency.objects.bulk_create([_for(job, each) for job in jobs for each in dependencies], BATCH)
    return jobs


def _for(job: Job, dependency: Dependency) -> Dependency:
    own = copy(dependency)
    own.job = job
    return own
