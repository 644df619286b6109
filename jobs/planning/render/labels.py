"""How Trainshed marks what it makes in a cluster, and where things lie in a pod."""

from jobs.planning.plan import Plan
from pools.labels import ATTEMPT, INSTALLATION, JOB, POOL

ROLE = "trainshed/role"
# Annotations, which the reconciler sets and the pod reads through the downward API.
BARRIER = "trainshed/gate"  # The start barrier. Running pods have this name, so it stays.
GATED = "TRAINSHED_GATED"  # The variable that makes the wrapper wait for that annotation.
COMMIT = "trainshed/commit"

# Keeps a deleted pod until its result has been read.
FINALIZER = "trainshed/result"

HALT = "halt"
CONTROL_DIR = "/etc/trainshed"
STATE_DIR = "/run/trainshed"
EXIT_FILE = f"{STATE_DIR}/exit"
CONTAINERS = {"": "main", "pytorchjob": "pytorch", "ascendjob": "ascend"}


def of_attempt(plan: Plan, pool: str) -> dict[str, str]:
    resolved = plan.resolved
    return {
        INSTALLATION: resolved.installation,
        JOB: resolved.job_id,
        ATTEMPT: str(resolved.attempt),
        POOL: pool,
    }


def selector(labels: dict[str, str]) -> str:
    return ",".join(f"{name}={value}" for name, value in labels.items())


def container(plan: Plan) -> str:
    """Return the training container's name."""
    return CONTAINERS[plan.operator]
