"""Plans a job in the pools that it names, with the checks that every attempt must pass."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from accounts.access import Role, has_role
from accounts.models import User, Workspace
from core.languages import gettext as _
from jobs.models import Job
from jobs.planning import KINDS, Finding, JobSpec, Plan, Task, invalid, make_plan, require
from jobs.planning.spec import Assignment
from jobs.submission.preflight import rules, targets, text
from jobs.submission.preflight.drivers import checks_of
from jobs.submission.preflight.files.code import check_code
from jobs.submission.preflight.files.output import check_output
from jobs.submission.resolve import resolve
from pools.access import pools_for
from pools.models import Pool


@dataclass(kw_only=True)
class Findings:
    findings: list[Finding] = field(default_factory=list)

    @property
    def errors(self) -> list[Finding]:
        return [each for each in dict.fromkeys(self.findings) if each.blocks]

    @property
    def warnings(self) -> list[Finding]:
        return [each for each in dict.fromkeys(self.findings) if not each.blocks]


@dataclass
class PreparedJob(Findings):
    spec: JobSpec
    workspace: Workspace
    plan: Plan
    pools: list[Pool]
    # With a choice of pools: the job in each of them, and in sample splits. `plan` is then the first one's.
    ways: list["PreparedJob"] = field(default_factory=list)


def prepare_attempt(job: Job, assignment: Assignment = (), instances: int | None = None) -> PreparedJob:
    """Plan the job's present attempt under today's settings. Raises Invalid if they rule it out.

    A job with a choice of pools gets `assignment`, or else its last or first one. An elastic job gets
    `instances`, or else its most.
    """
    owner, workspace = job.owner, job.workspace
    if not has_role(owner, workspace, Role.MEMBER):
        message = _("Its owner, %(owner)s, may no longer run jobs in workspace %(workspace)s.")
        raise invalid("", message, owner=owner.username, workspace=workspace.name)
    spec = JobSpec.model_validate(job.spec | {"priority": job.priority})  # An admin may have changed it.
    if spec.has_choice:
        spec = spec.assigned(assignment or job.assignment or spec.assignments()[0])
    if instances and spec.min_instances:
        spec = spec.with_instances(instances)
    prepared = prepare(spec, owner, workspace, job.pk, job.attempt_number)
    require(prepared.errors)
    return prepared


def prepare(spec: JobSpec, user: User, workspace: Workspace, job_id: str, attempt: int = 1) -> PreparedJob:
    """Resolve the pools' present settings and run the checks that need no network.

    Pre-flight calls it for a preview, and admission again for every attempt.
    """
    allowed = pools_for(user, workspace)
    granted = {pool.name: pool for pool in allowed.filter(name__in=[task.pool for task in spec.tasks])}
    require(
        [
            *targets.check_kind(spec),
            *targets.check_elastic(spec),
            *targets.check_pools(spec, granted, allowed),
            *targets.check_federation(user, workspace, spec),
        ]
    )
    pools = [granted[task.pool] for task in spec.tasks]
    resolved = resolve(spec, workspace, job_id, attempt, pools)
    require(targets.check_names(resolved))
    require(targets.check_counts(resolved))
    plan = make_plan(resolved)
    require(rules.check_amount_of_text(plan))
    findings = [
        *(found for task in spec.tasks for found in check_task(plan, task, user, workspace)),
        *rules.check_tasks(plan),
        *KINDS[spec.kind].check(plan),
        *check_output(plan, workspace),
        *text.check_commands(plan),
        *text.check_variables(plan),
        *text.check_device_variables(plan),
        *text.check_network(plan),
    ]
    return PreparedJob(spec, workspace, plan, pools, findings=findings)


def prepare_new(spec: JobSpec, user: User, workspace: Workspace, job_id: str) -> PreparedJob:
    prepared = prepare(spec, user, workspace, job_id)
    require(targets.check_open(spec, prepared.pools))
    return prepared


def check_task(plan: Plan, task: Task, user: User, workspace: Workspace) -> Iterator[Finding]:
    yield from check_code(plan, task, user, workspace)
    for check_one in checks_of(plan, task).of_every_attempt:
        yield from check_one(plan, task)
