"""Which instance a terminal is for, and how a shell starts in it."""

from dataclasses import dataclass

from jobs.models import Instance, Job
from jobs.planning import KINDS, ResolvedSpec
from jobs.planning.render import labels
from jobs.planning.render.files import as_instance
from pools.models import Pool

# env.sh holds what the wrapper added for the command, such as rank 0's address.
JOIN = """
state=${TRAINSHED_STATE:-%s}
[ ! -f "$state/env.sh" ] || . "$state/env.sh"
export TERM=xterm-256color LANG="${LANG:-C.UTF-8}"
exec "$@" "$(command -v bash || echo sh)" -i
"""


@dataclass(frozen=True)
class Target:
    instance: Instance
    pool: Pool
    namespace: str
    container: str
    argv: list[str]


def find_instance(job: Job, rank: int) -> Instance | None:
    """Return an instance of the job's latest attempt. Earlier ones have no containers."""
    instances = Instance.objects.filter(attempt__job=job, attempt__number=job.attempt_number, rank=rank)
    return instances.select_related("attempt").first()


def find_target(job: Job, rank: int) -> Target | None:
    instance = find_instance(job, rank)
    pool = instance and Pool.objects.filter(name=instance.pool).first()
    if not instance or not pool or not instance.alive:
        return None
    kind, resolved = KINDS[job.kind], ResolvedSpec.model_validate(instance.attempt.resolved)
    container = labels.CONTAINERS[kind.operator(resolved)]
    join = ["/bin/sh", "-c", JOIN % labels.STATE_DIR, "sh", *kind.as_run_user]
    return Target(instance, pool, resolved.pools[pool.name].namespace, container, as_instance(*join))
