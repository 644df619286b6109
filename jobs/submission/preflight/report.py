"""The order of the checks: each stage runs only on what the one before could make sense of."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from accounts.access import is_site_admin
from accounts.models import User, Workspace
from core.disk import require_room
from core.languages import gettext as _
from jobs.files import uploads
from jobs.files.archives import repack
from jobs.models import Job, Upload
from jobs.planning import KINDS, Finding, Invalid, JobSpec, Plan, error, require
from jobs.planning.plan import new_job_id
from jobs.planning.render import render
from jobs.planning.render.objects import Manifest
from jobs.planning.spec import parse
from jobs.submission.dependencies import check_after, check_inputs
from jobs.submission.preflight import remote, targets, text
from jobs.submission.preflight.buckets import file_checks, log_path_checks
from jobs.submission.preflight.capacity import check_capacity
from jobs.submission.preflight.choices import check_room_somewhere, merged, prepare_ways
from jobs.submission.preflight.cluster import cluster_checks
from jobs.submission.preflight.drivers import checks_of
from jobs.submission.preflight.files.output import check_owner, resolve_continues
from jobs.submission.preflight.ports import check_ports
from jobs.submission.preflight.preparing import Findings, PreparedJob, prepare_new
from jobs.submission.preflight.scripts import archive_checks, script_checks
from jobs.submission.preflight.syntax import check_syntax
from pools.models import Pool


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
    is_settled = spec.tasks[0].pool and not (spec.has_choice or spec.split)
    drafted = (prepare_new if is_settled else prepare_ways)(spec, user, workspace, job_id or new_job_id())
    if spec.priority > workspace.max_priority and not is_site_admin(user):
        message = _("This workspace's highest priority is %(limit)d.")
        drafted.findings.append(error("priority", message, limit=workspace.max_priority))
    return drafted


def check(
    user: User, data: object, job_id: str | None = None, secrets_from: Job | None = None
) -> PreflightResult:
    try:
        drafted = draft(user, data, job_id)
    except Invalid as failure:
        return PreflightResult(findings=failure.findings)
    spec, workspace, plan, pools = drafted.spec, drafted.workspace, drafted.plan, drafted.pools
    report = PreflightResult(spec, workspace, plan, pools, findings=drafted.findings)
    ways = drafted.ways or [drafted]
    found = [[*check_new_job(way), *check_ports(way.plan, user)] for way in ways]
    report.findings += merged(spec, ways, found)
    if not report.errors:
        report.findings += check_room(drafted)
    report.findings += [*fill_secrets(spec, user, secrets_from), *text.check_secrets(spec)]
    if not report.errors:
        manifests = [{pool.name: render(way.plan, pool.name) for pool in way.pools} for way in ways]
        report.manifests = [each for in_pool in manifests[0].values() for each in in_pool]
        checks = [list(remote_checks(*each)) for each in zip(ways, manifests, strict=True)]
        results = remote.run_each([check for of_way in checks for check in of_way])
        found = [[each for _check in of_way for each in next(results)] for of_way in checks]
        report.findings += merged(spec, ways, found)
    return report


def check_room(drafted: PreparedJob) -> Iterator[Finding]:
    if drafted.ways:
        yield from check_room_somewhere(drafted)
    else:
        for pool in drafted.pools:
            yield from check_capacity(drafted.plan, drafted.workspace, pool)


def remote_checks(way: PreparedJob, manifests: dict[str, list[Manifest]]) -> Iterator[remote.RemoteCheck]:
    plan, workspace = way.plan, way.workspace
    yield from log_path_checks(plan, workspace)
    yield from script_checks(plan, workspace)
    for pool in way.pools:
        yield from cluster_checks(plan, pool, manifests[pool.name]) if manifests[pool.name] else ()
        yield from file_checks(plan, pool, workspace)


def check_new_job(way: PreparedJob) -> Iterator[Finding]:
    """Run the checks that apply only at submission. A job that is in the queue already goes on."""
    plan, workspace = way.plan, way.workspace
    for task in plan.spec.tasks:
        for check_one in checks_of(plan, task).of_new_job:
            yield from check_one(plan, task)
    yield from check_syntax(plan)
    yield from KINDS[plan.spec.kind].check_new_job(plan)
    yield from check_owner(plan, workspace)
    yield from check_inputs(plan, workspace, way.pools)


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
