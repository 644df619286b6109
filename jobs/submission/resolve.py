"""Resolves a spec against its pools' present settings."""

from collections.abc import Iterable, Sequence
from typing import Literal

from accounts.models import Workspace
from jobs.files.origins import origins
from jobs.files.output import local_outputs
from jobs.models import Job
from jobs.planning import JobSpec, ResolvedSpec
from jobs.submission.dependencies import inputs_of
from pools import capacity
from pools.capacity.ascend_labels import implied_selector
from pools.capacity.runtimes import may_drop_output
from pools.installation import installation_id
from pools.limits import default_limits
from pools.models import Federation, Pool
from pools.snapshot import PoolSnapshot


def resolve(
    spec: JobSpec, workspace: Workspace, job_id: str, attempt: int = 1, pools: Iterable[Pool] = ()
) -> ResolvedSpec:
    """Return the spec with the present settings, unchecked. Its `pools` are read unless given."""
    names = [task.pool for task in spec.tasks]
    pools = list(pools or Pool.objects.filter(name__in=names).select_related("profile"))
    snapshots = {pool.name: snapshot_with_nodes(pool, workspace) for pool in pools}
    return ResolvedSpec(
        job_id=job_id,
        attempt=attempt,
        installation=installation_id(),
        spec=spec.without_secrets(),
        pools=snapshots,
        inputs=inputs_of(spec, workspace, job_id, pools, snapshots),
        origins=origins(spec, {pool.name: pool for pool in pools}, workspace),
        local_outputs=str(local_outputs()),
        workspace_env=workspace.env,
        workspace_secret_names=sorted(workspace.secret_env),
        federation_network=federation_network(spec.federation),
    )


def snapshot_with_nodes(pool: Pool, workspace: Workspace) -> PoolSnapshot:
    """Return the pool's snapshot, with the settings that follow from its nodes."""
    snapshot, nodes = pool.snapshot(workspace), capacity.layout(pool)
    from_nodes = {
        "limits": default_limits(pool, nodes, snapshot.namespace),
        "may_drop_output": may_drop_output(nodes),
        "accelerator_selector": implied_selector(pool, nodes or []),
    }
    return snapshot.model_copy(update=from_nodes)


def federation_network(name: str) -> Literal["pod", "host"]:
    on_hosts = name and Federation.objects.filter(name=name, network="host").exists()
    return "host" if on_hosts else "pod"


def shared_secrets(pools: Sequence[Pool], workspace: Workspace) -> dict[str, dict[str, str]]:
    """Return the secret variables that each pool and the workspace give a job now, by pool name."""
    return {pool.name: pool.secret_env | workspace.secret_env for pool in pools}


def last_or_next_resolved(job: Job) -> ResolvedSpec:
    spec = JobSpec.model_validate(job.spec)
    return job.last_resolved() or resolve(spec.assigned(spec.assignments()[0]), job.workspace, job.pk)
