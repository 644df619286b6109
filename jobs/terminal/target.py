"""Which instance a terminal is for, and how a shell starts in it."""

from dataclasses import dataclass

from jobs.kinds import KINDS
from jobs.models import Instance, Job
from jobs.plan import Launch
from jobs.render import labels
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
    container: str
    argv: list[str]


def find_instance(job: Job, rank: int) -> Instance | None:
    """Of the job's latest attempt: earlier ones have no containers."""
    instances = Instance.objects.filter(attempt__job=job, attempt__number=job.attempt_number, rank=rank)
    return instances.select_related("attempt").first()


def find_target(job: Job, rank: int) -> Target | None:
    instance = find_instance(job, rank)
    pool = instance and Pool.objects.filter(name=instance.pool).first()
    if not instance or not pool or not instance.alive:
        return None
    kind = KINDS[job.kind]
    container = labels.CONTAINERS[kind.operator(Launch.model_validate(instance.attempt.launch))]
    return Target(
        instance, pool, container, ["/bin/sh", "-c", JOIN % labels.STATE_DIR, "sh", *kind.as_run_user]
    )
