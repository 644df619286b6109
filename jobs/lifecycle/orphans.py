"""What this installation has in a pool without a live attempt: left by a crash, or a newer database's."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from django.db import transaction
from django.utils import timezone

from accounts import audit
from accounts.models import User
from core.languages import in_every_language
from core.threads import parallel_map
from jobs.files import reader_pods
from jobs.lifecycle.drivers import local
from jobs.models import ACTIVE_STATES, Attempt, DeletedJob
from jobs.models.work_queue import enqueue, enqueue_admission
from jobs.planning.render import NETWORK_POLICIES, RBAC, labels
from jobs.planning.render.operators import RESOURCES
from jobs.planning.render.queues import VOLCANO_GROUPS
from pools import fencing
from pools.installation import installation_id
from pools.kube import ClusterError, KubeClient, Refused
from pools.models import Installation, Pool
from pools.namespaces import health, records
from pools.signals import broadcast_pools

logger = logging.getLogger(__name__)

KINDS = [
    *RESOURCES.values(),  # First, or an operator would bring its pods back.
    *(("v1", kind) for kind in ("Pod", "Service", "Secret", "ConfigMap", "ServiceAccount")),
    *((f"{RBAC}/v1", kind) for kind in ("Role", "RoleBinding")),
    NETWORK_POLICIES,
    VOLCANO_GROUPS,
]
Owner = tuple[str, str]  # A job's ID and an attempt's number.


def remove(pool: Pool) -> None:
    """Delete the orphans, unless a newer database may own them."""
    if pool.local:
        superseded = bool(unknown_instances(pool))
        _mark(pool, superseded)
        if not superseded:
            _remove_folders()
    elif pool.reachable:
        with suppress(ClusterError):
            if not _remove_if_ours(KubeClient(pool)):
                return
            for cluster in _team_clients(pool):
                with suppress(Refused):  # A broken namespace must not keep the others from their turn.
                    _remove_if_ours(cluster)
                _forget_if_unused(cluster)


def unknown_instances(pool: Pool) -> list[str]:
    """Return the names of the unfinished instances whose attempts this database never had."""
    if pool.local:
        return _unknown({each.name: _owner_of_folder(each) for each in _folders() if local.is_running(each)})
    found = _unfinished_pods(KubeClient(pool))
    for cluster in _team_clients(pool):
        with suppress(Refused):
            found |= _unfinished_pods(cluster)
    return _unknown(found)


def take_over(user: User | None, pool: Pool) -> None:
    """Make this console the pool's, and delete what it does not know there. Raises `ClusterError`."""
    if pool.local:
        _remove_folders()
    else:
        _take_over(KubeClient(pool))
        for cluster in _team_clients(pool):
            with suppress(Refused):  # Once it is mended, its token supersedes the pool again.
                _take_over(cluster)
                records.refresh(pool, cluster.namespace)
    _mark(pool, superseded=False)
    audit.record(user, "pool.take_over", pool)


def remove_finalizers(pool: Pool) -> int:
    """Let all of the installation's pods be deleted without a console. Returns how many were held.

    Raises the first refusal only when every namespace has had its turn.
    """
    count, refusals = 0, []
    for cluster in [KubeClient(pool), *_team_clients(pool)]:
        try:
            if pods := _ours(cluster, "v1", "Pod"):
                fencing.verify(cluster)
                count += _remove_finalizers(cluster, pods)
        except Refused as refusal:
            if health.existence(cluster) != "missing":
                refusals.append(refusal)
    if refusals:
        raise refusals[0]
    return count


def _team_clients(pool: Pool) -> list[KubeClient]:
    return [KubeClient(pool, namespace=name) for name in pool.team_namespaces()]


def _remove_if_ours(cluster: KubeClient) -> bool:
    if not fencing.verify(cluster) and _unknown(_unfinished_pods(cluster)):
        fencing.yield_to_unknown(cluster)
        return False
    _remove_objects(cluster)
    return True


def _take_over(cluster: KubeClient) -> None:
    fencing.rotate(cluster, take_over=True)
    _remove_objects(cluster)


def _forget_if_unused(cluster: KubeClient) -> None:
    """Stop watching a namespace that no grant names, once its last attempt is released."""
    pool, name = cluster.pool, cluster.namespace
    named = pool.grants.filter(namespace=name)
    if named.exists():
        return
    with transaction.atomic():
        Installation.objects.select_for_update().first()  # Admission may have read the grant as it was.
        pool.namespaces.select_for_update().filter(name=name).first()  # A grant may be naming it anew.
        held = Attempt.objects.unreleased().filter(job__pools=pool).values_list("resolved__pools", flat=True)
        if named.exists() or any(
            each[pool.name]["namespace"] == name for each in held if pool.name in (each or ())
        ):
            return
        pool.namespaces.filter(name=name).delete()
    records.leave(cluster)


def _unfinished_pods(cluster: KubeClient) -> dict[str, Owner]:
    pods = (pod for pod in _ours(cluster, "v1", "Pod") if pod["status"]["phase"] in ("Pending", "Running"))
    return {pod["metadata"]["name"]: _owner(pod) for pod in pods}


def _unknown(found: dict[str, Owner]) -> list[str]:
    job_ids = {job_id for job_id, _number in found.values()}
    known = _owners(Attempt.objects.filter(job__in=job_ids).values_list("job", "number"))
    deleted = set(DeletedJob.objects.filter(pk__in=job_ids).values_list("pk", flat=True))
    return sorted(name for name, owner in found.items() if owner not in known and owner[0] not in deleted)


def _mark(pool: Pool, superseded: bool) -> None:
    problem, since = (
        (in_every_language(fencing.Superseded().message), timezone.now()) if superseded else ("", None)
    )
    row = Pool.objects.filter(pk=pool.pk, superseded=not superseded)
    if row.update(superseded=superseded, reachable=not superseded, problem=problem, unreachable_since=since):
        for job_id in pool.jobs.filter(state__in=ACTIVE_STATES).values_list("pk", flat=True):
            enqueue(job_id)
        enqueue_admission()
        broadcast_pools([pool])


def _remove_folders() -> None:
    folders, live = _folders(), _live_attempts()
    if orphans := [folder for folder in folders if _owner_of_folder(folder) not in live]:
        local.remove(orphans)


def _remove_objects(cluster: KubeClient) -> None:
    were_live = _live_attempts()  # One that ends while its objects are listed deletes them itself.
    for api_version, kind in KINDS:
        with suppress(Refused):  # Such as a kind that the cluster does not have.
            _remove_of_kind(cluster, api_version, kind, were_live)
    with suppress(Refused):
        reader_pods.remove_ended(cluster)


def _remove_of_kind(cluster: KubeClient, api_version: str, kind: str, were_live: set[Owner]) -> None:
    # Objects are listed before attempts are read, so one made in between is never taken for an orphan.
    found = _ours(cluster, api_version, kind, metadata_only=True)
    owners = set(map(_owner, found)) - were_live
    if not (orphaned := owners and owners - _live_attempts()):
        return
    fencing.verify(cluster)  # Again: the token changes before a newer database makes its objects.
    for job_id, attempt in orphaned:
        logger.warning("Removing an orphaned %s of job %s from pool %s", kind, job_id, cluster.pool)
        marks = {labels.INSTALLATION: installation_id(), labels.JOB: job_id, labels.ATTEMPT: attempt}
        cluster.delete_all(api_version, kind, marks)
    if kind == "Pod":
        _remove_finalizers(cluster, [pod for pod in found if _owner(pod) in orphaned])


def _remove_finalizers(cluster: KubeClient, pods: list[dict]) -> int:
    held = [
        pod["metadata"]["name"] for pod in pods if labels.FINALIZER in pod["metadata"].get("finalizers", [])
    ]
    parallel_map(partial(cluster.remove_finalizer, finalizer=labels.FINALIZER), held)
    return len(held)


def _ours(cluster: KubeClient, api_version: str, kind: str, metadata_only: bool = False) -> list[dict]:
    selector = f"{labels.INSTALLATION}={installation_id()},{labels.JOB},{labels.ATTEMPT}"
    return cluster.list(api_version, kind, selector, metadata_only=metadata_only)


def _owner(item: dict) -> Owner:
    marks = item["metadata"]["labels"]
    return marks[labels.JOB], marks[labels.ATTEMPT]


def _folders() -> list[Path]:
    return list(local.instances_root().glob("*-*-*"))


def _owner_of_folder(folder: Path) -> Owner:
    job_id, number, *_rank = folder.name.split("-")
    return job_id, number


def _live_attempts() -> set[Owner]:
    return _owners(Attempt.objects.unreleased().order_by().values_list("job", "number"))


def _owners(attempts: Iterable[tuple[str, int]]) -> set[Owner]:
    return {(job_id, str(number)) for job_id, number in attempts}
