"""What the cluster itself says: a server-side dry run, and whether the claims and secrets exist."""

from collections.abc import Callable, Iterator
from functools import partial

from django.utils.translation import gettext as _

from jobs.planning import KINDS, Finding, Plan, error, warning
from jobs.planning.render.objects import Manifest
from jobs.planning.render.samples import samples
from jobs.submission.preflight.queues import check_queue
from jobs.submission.preflight.quota import passes_with_time
from jobs.submission.preflight.remote import TIME_LIMIT_SECONDS, RemoteCheck
from jobs.submission.preflight.targets import storage_by_field
from pools import rbac, rights
from pools.kube import KubeClient, Refused
from pools.models import Pool
from pools.namespaces import health


def cluster_checks(plan: Plan, pool: Pool, manifests: list[Manifest]) -> Iterator[RemoteCheck]:
    snapshot, task = plan.resolved.pools[pool.name], plan.spec.task_in(pool.name)
    cluster = KubeClient(pool, TIME_LIMIT_SECONDS, namespace=snapshot.namespace)
    field = partial(plan.spec.field_of, task)
    subject = _("Whether pool %(pool)s accepts the job") % {"pool": pool.name}
    if snapshot.namespace != pool.namespace:
        row = pool.namespaces.filter(name=snapshot.namespace).exclude(problem="")
        if row.exists():  # Each of the other checks would fail too, and none would say why.
            yield RemoteCheck(field("pool"), subject, partial(check_namespace, cluster, field("pool")))
            return
    for manifest in samples(plan, pool.name, manifests):
        yield RemoteCheck(field("pool"), subject, partial(dry_run, cluster, field("pool"), manifest))

    def must_exist(name: str, kind: str, field: str, subject: str) -> RemoteCheck:
        return RemoteCheck(
            field, subject % {"name": name}, partial(look_up, cluster, kind, name, field, subject)
        )

    if (is_app := KINDS[plan.spec.kind].is_app) or plan.spec.ports:
        check = partial(check_port_forward, cluster, pool.name, field("pool"), error if is_app else warning)
        yield RemoteCheck(field("pool"), subject, check)
    if snapshot.gang:
        subject = _("The queue “%(name)s”") % {"name": snapshot.queue}
        yield RemoteCheck(
            field("pool"), subject, partial(check_queue, plan, pool.name, cluster, field("pool"))
        )
    for name in snapshot.pull_secrets:
        yield must_exist(name, "Secret", field("image"), _("The pull secret “%(name)s”"))
    used = storage_by_field(task)
    if task.code and task.code.source == "volume":
        used["code.storage"] = task.code.storage
    for storage, name in {storage: name for name, storage in reversed(used.items())}.items():
        if claim := snapshot.storage[storage].claim:
            yield must_exist(claim, "PersistentVolumeClaim", field(name), _("The volume claim “%(name)s”"))


def check_namespace(cluster: KubeClient, field: str) -> Iterator[Finding]:
    if problem := health.problem(cluster):
        yield warning(
            field, _("%(problem)s The job will wait until a site admin mends that."), problem=problem
        )


def check_port_forward(
    cluster: KubeClient, pool: str, field: str, report: Callable[..., Finding]
) -> Iterator[Finding]:
    if rights.lacking(cluster, rbac.PORT_FORWARD, cluster.namespace):
        message = _(
            "The cluster does not let pool %(pool)s forward ports. "
            "A site admin must apply the pool's RBAC manifest again."
        )
        yield report(field, message, pool=pool)


def dry_run(cluster: KubeClient, field: str, manifest: Manifest) -> Iterator[Finding]:
    try:
        cluster.create(manifest, dry_run=True)
    except Refused as refusal:
        if refusal.status == 409:  # The same job, submitted a moment ago.
            return
        if refusal.status >= 500:  # A webhook that is down says nothing about the job.
            raise
        if manifest["kind"] == "NetworkPolicy":
            message = _("Other pods will be able to reach this job: its NetworkPolicy is refused. %(reason)s")
            yield warning(field, message, reason=refusal.message)
            return
        report: Callable[..., Finding] = warning if passes_with_time(refusal.message) else error
        message = _("The cluster would refuse the job's %(kind)s: %(reason)s. Ask the pool's admin.")
        yield report(field, message, kind=manifest["kind"], reason=refusal.message.rstrip("."))


def look_up(cluster: KubeClient, kind: str, name: str, field: str, subject: str) -> Iterator[Finding]:
    if cluster.get("v1", kind, name) is None:
        message = _("%(subject)s is not in namespace %(namespace)s. Ask the pool's admin to create it.")
        yield error(field, message, subject=subject % {"name": name}, namespace=cluster.namespace)
