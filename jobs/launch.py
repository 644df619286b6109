"""Where the database meets planning: a spec and its pools' settings become a Launch."""

from collections.abc import Iterable

from django.utils.crypto import salted_hmac

from accounts.models import Workspace
from jobs.files.origins import code_secrets, origins
from jobs.files.output import local_outputs
from jobs.models import Job
from jobs.plan import JOB_KEY, Launch
from jobs.spec import JobSpec
from pools.installation import installation_id
from pools.models import Federation, Pool


def resolve(
    spec: JobSpec, workspace: Workspace, job_id: str, attempt: int = 1, pools: Iterable[Pool] = ()
) -> Launch:
    """For a spec that has passed `preflight.draft`. Its `pools` are read unless given."""
    names = [task.pool for task in spec.tasks]
    pools = list(pools or Pool.objects.filter(name__in=names).select_related("profile"))
    federation = Federation.objects.filter(name=spec.federation).first() if spec.federation else None
    return Launch(
        job_id=job_id,
        attempt=attempt,
        installation=installation_id(),
        spec=spec.without_secrets(),
        pools={pool.name: pool.snapshot(workspace) for pool in pools},
        origins=origins(spec, {pool.name: pool for pool in pools}, workspace),
        local_outputs=str(local_outputs()),
        workspace_env=workspace.env,
        workspace_secret_names=sorted(workspace.secret_env),
        federation_network="host" if federation and federation.network == "host" else "pod",
    )


def secret_values(job: Job, pool_name: str) -> dict[str, str]:
    pool = Pool.objects.filter(name=pool_name).first()
    key = salted_hmac(JOB_KEY, job.pk, algorithm="sha256").hexdigest()
    of_pool = pool.secret_env | code_secrets(job, pool) if pool else {}
    return of_pool | job.workspace.secret_env | job.secrets | {JOB_KEY: key}
