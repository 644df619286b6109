"""Which instance a terminal is for, and how a shell starts in it."""

from collections.abc import Sequence
from dataclasses import dataclass

from jobs.models import Instance, Job
from jobs.planning import KINDS, ResolvedSpec
from jobs.planning.render import labels
from jobs.planning.render.files import as_instance
from jobs.runtime import script
from pools.models import Pool

SHELL = ("/bin/sh", "-c", 'exec "$(command -v bash || echo sh)" "$@"', "sh")


@dataclass(frozen=True)
class Target:
    instance: Instance
    pool: Pool
    namespace: str
    container: str
    argv: list[str]
    tty: bool = True
    stdin: bool = False  # Without a terminal: whether the command gets any input.


def find_instance(job: Job, rank: int) -> Instance | None:
    """Return an instance of the job's latest attempt. Earlier ones have no containers."""
    instances = Instance.objects.filter(attempt__job=job, attempt__number=job.attempt_number, rank=rank)
    return instances.select_related("attempt").first()


def find_target(
    job: Job, rank: int, command: Sequence[str] = (), tty: bool = True, stdin: bool = False
) -> Target | None:
    """Without a command, the target runs a shell."""
    instance = find_instance(job, rank)
    pool = instance and Pool.objects.filter(name=instance.pool).first()
    if not instance or not pool or not instance.alive:
        return None
    kind, resolved = KINDS[job.kind], ResolvedSpec.model_validate(instance.attempt.resolved)
    container = labels.CONTAINERS[kind.operator(resolved)]
    program = command or [*SHELL, "-i" if tty else "-s"]
    argv = as_instance("/bin/sh", "-c", script("join.sh"), "sh", *kind.as_run_user, *program)
    return Target(instance, pool, resolved.pools[pool.name].namespace, container, argv, tty, stdin)
