"""What the cluster itself says: a server-side dry run, and whether the claims and secrets exist."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from django.utils.translation import gettext as _
from kubernetes.utils import parse_quantity

from jobs.findings import Finding, error, warning
from jobs.plan import Plan
from jobs.preflight.remote import TIME_LIMIT_SECONDS, NotChecked, RemoteCheck
from jobs.preflight.targets import storage_by_field
from jobs.render import labels
from jobs.render.objects import Manifest, merged
from pools.kube import Cluster, ClusterError, Refused, Unreachable
from pools.models import Pool

QUOTA_REFUSAL = re.compile(r"exceeded quota: .* requested: (\S+), used: \S+, limited: (\S+)")


def cluster_checks(plan: Plan, pool: Pool, manifests: list[Manifest]) -> Iterator[RemoteCheck]:
    cluster, task = Cluster(pool, timeout=TIME_LIMIT_SECONDS), plan.spec.task_in(pool.name)
    field = partial(plan.spec.field_of, task)
    subject = _("Whether pool %(pool)s accepts the job") % {"pool": pool.name}
    for manifest in samples(manifests):
        yield RemoteCheck(field("pool"), subject, partial(dry_run, cluster, field("pool"), manifest))

    def must_exist(name: str, kind: str, field: str, subject: str) -> RemoteCheck:
        return RemoteCheck(
            field, subject % {"name": name}, partial(look_up, cluster, kind, name, field, subject)
        )

    snapshot = plan.launch.pools[pool.name]
    for name in snapshot.pull_secrets:
        yield must_exist(name, "Secret", field("image"), _("The pull secret “%(name)s”"))
    used = storage_by_field(task)
    if task.code and task.code.source == "volume":
        used["code.storage"] = task.code.storage
    for storage, name in {storage: name for name, storage in reversed(used.items())}.items():
        if claim := snapshot.storage[storage].claim:
            yield must_exist(claim, "PersistentVolumeClaim", field(name), _("The volume claim “%(name)s”"))


def samples(manifests: list[Manifest]) -> list[Manifest]:
    """One pod of each role and every other object, less what refers to objects that a dry run never makes."""
    chosen = {
        (each["kind"], each["metadata"]["labels"].get(labels.ROLE)): each for each in reversed(manifests)
    }
    return [
        merged(each, {"spec": {"serviceAccountName": None}}) if kind == "Pod" else each
        for (kind, _role), each in chosen.items()
        if kind != "RoleBinding"
    ]


def dry_run(cluster: Cluster, field: str, manifest: Manifest) -> Iterator[Finding]:
    try:
        cluster.create(manifest, dry_run=True)
    except Unreachable as failure:
        raise NotChecked(failure.message) from failure
    except Refused as refusal:
        if refusal.status == 409:  # The same job, submitted a moment ago.
            return
        report: Callable[..., Finding] = warning if passes_with_time(refusal.message) else error
        message = _("The cluster would refuse the job's %(kind)s: %(reason)s. Ask the pool's admin.")
        yield report(field, message, kind=manifest["kind"], reason=refusal.message.rstrip("."))


def passes_with_time(refusal: str) -> bool:
    """A namespace's quota may be full only for now."""
    match = QUOTA_REFUSAL.search(refusal)
    if not match:
        return False
    asked, limits = (dict(pair.split("=") for pair in part.split(",")) for part in match.groups())
    return all(parse_quantity(asked[name]) <= parse_quantity(limit) for name, limit in limits.items())


def look_up(cluster: Cluster, kind: str, name: str, field: str, subject: str) -> Iterator[Finding]:
    try:
        found = cluster.get("v1", kind, name)
    except ClusterError as failure:
        raise NotChecked(failure.message) from failure
    if found is None:
        message = _("%(subject)s is not in namespace %(namespace)s. Ask the pool's admin to create it.")
        yield error(field, message, subject=subject % {"name": name}, namespace=cluster.namespace)
