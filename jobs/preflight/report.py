"""The order of the checks: each stage runs only on what the one before could make sense of."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from accounts.access import is_site_admin
from accounts.models import User, Workspace
from jobs.files.checks import check_files
from jobs.files.checks.output import settle_continues
from jobs.files.checks.remote import file_checks
from jobs.findings import Finding, Invalid, error
from jobs.kinds import KINDS, make_plan
from jobs.launch import resolve
from jobs.logs import logpath
from jobs.models import Job
from jobs.plan import Plan, new_job_id
from jobs.preflight import remote, rules, targets, text
from jobs.preflight.capacity import check_capacity
from jobs.preflight.cluster import cluster_checks
from jobs.render import render
from jobs.render.objects import Manifest
from jobs.spec import JobSpec, parse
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
class Draft(Findings):
    spec: JobSpec
    workspace: Workspace
    plan: Plan
    pools: list[Pool]


@dataclass
class Report(Findings):
    """`spec`, `workspace` and `plan` are set whenever there are no errors. `spec` holds the secret values."""

    spec: JobSpec | None = None
    workspace: Workspace | None = None
    plan: Plan | None = None
    pools: list[Pool] = field(default_factory=list)
    manifests: list[Manifest] = field(default_factory=list)


def draft(user: User, data: object, job_id: str | None = None) -> Draft:
    """A plan and its findings, with no network call. Raises Invalid if there is nothing to plan."""
    spec = parse(data)
    workspace = targets.find_workspace(user, spec.workspace)
    spec.workspace = workspace.name
    granted = {pool.name: pool for pool in pools_for(user, workspace)}
    require(
        [
            *targets.check_kind(spec),
            *targets.check_pools(spec, granted),
            *targets.check_federation(user, workspace, spec),
        ]
    )
    pools = [granted[task.pool] for task in spec.tasks]
    require(settle_continues(spec, workspace))
    launch = resolve(spec, workspace, job_id or new_job_id(), pools=pools)
    require(targets.check_names(launch))
    require(targets.check_counts(launch))
    plan = make_plan(launch)
    require(rules.check_amount_of_text(plan))
    findings = [
        *rules.check_tasks(plan),
        *KINDS[spec.kind].check(plan),
        *check_files(plan, user, workspace),
        *text.check_commands(plan),
        *text.check_variables(plan),
        *text.check_network(plan),
    ]
    if spec.priority > workspace.max_priority and not is_site_admin(user):
        message = _("This workspace's highest priority is %(limit)d.")
        findings.append(error("priority", message, limit=workspace.max_priority))
    return Draft(spec, workspace, plan, pools, findings=findings)


def check(user: User, data: object, job_id: str | None = None, secrets_from: Job | None = None) -> Report:
    try:
        drafted = draft(user, data, job_id)
    except Invalid as invalid:
        return Report(findings=invalid.findings)
    spec, workspace, plan, pools = drafted.spec, drafted.workspace, drafted.plan, drafted.pools
    report = Report(spec, workspace, plan, pools, findings=drafted.findings)
    if not report.errors:
        report.findings += [found for pool in pools for found in check_capacity(plan, workspace, pool)]
    report.findings += fill_secrets(spec, user, secrets_from)
    if not report.errors:
        checks = list(logpath.remote_checks(plan, workspace))
        for pool in pools:
            manifests = render(plan, pool.name)
            report.manifests += manifests
            checks += cluster_checks(plan, pool, manifests) if manifests else []
            checks += file_checks(plan, pool, workspace)
        report.findings += remote.run_all(checks)
    return report


def require(findings: Iterable[Finding]) -> None:
    if found := list(findings):
        raise Invalid(found)


def fill_secrets(spec: JobSpec, user: User, source: Job | None) -> Iterator[Finding]:
    """A clone keeps the secret values of its owner's own job only."""
    known: dict[str, str] = source.secrets if source and source.owner_id == user.pk else {}
    for name, value in spec.secret_env.items():
        if value is None and name in known:
            spec.secret_env[name] = known[name]
        elif value is None:
            yield error(f"secret_env.{name}", _("Enter the value of %(name)s."), name=name)
