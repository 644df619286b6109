"""The order of the checks: each stage runs only on what the one before could make sense of."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from accounts.access import Role, has_role, is_site_admin
from accounts.models import User, Workspace
from core.disk import require_room
from core.languages import gettext as _
from jobs.files import uploads
from jobs.files.archives import repack
from jobs.models import Job, Upload
from jobs.planning import KINDS, Finding, Invalid, JobSpec, Plan, Task, error, invalid, make_plan, require
from jobs.planning.plan import new_job_id
from jobs.planning.render import render
from jobs.planning.render.objects import Manifest
from jobs.planning.spec import parse
from jobs.submission.dependencies import check_after, check_inputs
from jobs.submission.preflight import remote, rules, targets, text
from jobs.submission.preflight.buckets import file_checks, log_path_checks
from jobs.submission.preflight.capacity import check_capacity
from jobs.submission.preflight.cluster import cluster_checks
from jobs.submission.preflight.drivers import checks_of
from jobs.submission.preflight.files.code import check_code
from jobs.submission.preflight.files.output import check_output, check_owner, resolve_continues
from jobs.submission.preflight.ports import check_ports
from jobs.submission.preflight.scripts import archive_checks, script_checks
from jobs.submission.preflight.syntax import check_syntax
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


@dataclass
class PreflightResult(Findings):
    """`spec`, `workspace` and `plan` are set whenever there are no errors. `spec` holds the secret values."""

    spec: JobSpec | None = None
    workspace: Workspace | None = None
    plan: Plan | None = None
    pools: list[Pool] = field(default_factory=list)
    manifests: list[Manifest] = field(default_factory=list)


def draft(user: User, data: object, job_id: str | None = None) -> PreparedJob:
    """Plan a new job and check it, with no network call. Raises Invalid if there is nothing to plan."""
    spec = parse(data)
    workspace = targets.find_workspace(user, spec.workspace)
    spec.workspace = workspace.name
    require([*resolve_continues(spec, workspace), *check_after(spec, workspace)])
    drafted = prepare(spec, user, workspace, job_id or new_job_id())
    require(targets.check_open(spec, drafted.pools))
    if spec.priority > workspace.max_priority and not is_site_admin(user):
        message = _("This workspace's highest priority is %(limit)d.")
        drafted.findings.append(error("priority", message, limit=workspace.max_priority))
    return drafted


def prepare_attempt(job: Job, instances: int | None = None) -> PreparedJob:
    """Plan the job's present attempt under today's settings. Raises Invalid if they rule it out.

    An elastic job gets `instances`, or else its most.
    """
    owner, workspace = job.owner, job.workspace
    if not has_role(owner, workspace, Role.MEMBER):
        message = _("Its owner, %(owner)s, may no longer run jobs in workspace %(workspace)s.")
        raise invalid("", message, owner=owner.username, workspace=workspace.name)
    spec = JobSpec.model_validate(job.spec | {"priority": job.priority})  # An admin may have changed it.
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


def check(
    user: User, data: object, job_id: str | None = None, secrets_from: Job | None = None
) -> PreflightResult:
    try:
        drafted = draft(user, data, job_id)
    except Invalid as failure:
        return PreflightResult(findings=failure.findings)
    spec, workspace, plan, pools = drafted.spec, drafted.workspace, drafted.plan, drafted.pools
    report = PreflightResult(spec, workspace, plan, pools, findings=drafted.findings)
    report.findings += check_new_job(plan, workspace)
    report.findings += check_ports(plan, user)
    if not report.errors:
        report.findings += [found for pool in pools for found in check_capacity(plan, workspace, pool)]
    report.findings += [*fill_secrets(spec, user, secrets_from), *text.check_secrets(spec)]
    if not report.errors:
        checks = [*log_path_checks(plan, workspace), *script_checks(plan, workspace)]
        for pool in pools:
            manifests = render(plan, pool.name)
            report.manifests += manifests
            checks += cluster_checks(plan, pool, manifests) if manifests else []
            checks += file_checks(plan, pool, workspace)
        report.findings += remote.run_all(checks)
    return report


def check_task(plan: Plan, task: Task, user: User, workspace: Workspace) -> Iterator[Finding]:
    yield from check_code(plan, task, user, workspace)
    for check_one in checks_of(plan, task).of_every_attempt:
        yield from check_one(plan, task)


def check_new_job(plan: Plan, workspace: Workspace) -> Iterator[Finding]:
    """Run the checks that apply only at submission. A job that is in the queue already goes on."""
    for task in plan.spec.tasks:
        for check_one in checks_of(plan, task).of_new_job:
            yield from check_one(plan, task)
    yield from check_syntax(plan)
    yield from KINDS[plan.spec.kind].check_new_job(plan)
    yield from check_owner(plan, workspace)
    yield from check_inputs(plan, workspace)


def fill_secrets(spec: JobSpec, user: User, source: Job | None) -> Iterator[Finding]:
    """Fill in a clone's secret values, but only from its owner's own job."""
    known: dict[str, str] = source.secrets if source and source.owner_id == user.pk else {}
    for name, value in spec.secret_env.items():
        if value is None and name in known:
            spec.secret_env[name] = known[name]
        elif value is None:
            yield error(f"secret_env.{name}", _("Enter the value of %(name)s."), name=name)


def check_upload(
    user: User, data: object, name: str, file: IO[bytes], size: int, unwrap: bool
) -> PreflightResult:
    """Check a file that is not uploaded yet as the code of each of the spec's tasks, and keep nothing.

    Raises what `draft` and `uploads.store` do.
    """
    uploads.check_size(name, size)
    drafted = draft(user, data)
    Upload.folder().mkdir(parents=True, exist_ok=True)
    require_room(Upload.folder(), size)
    with tempfile.NamedTemporaryFile(dir=Upload.folder()) as packed:
        repack(name, file, packed, unwrap)
        packed.flush()
        plan = drafted.plan
        scripts = [each for task in plan.spec.tasks for each in archive_checks(plan, task, Path(packed.name))]
        return PreflightResult(findings=list(remote.run_all(scripts)))
