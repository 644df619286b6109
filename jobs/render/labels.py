"""How Trainshed marks what it makes in a cluster, and where things lie in a pod."""

from jobs.plan import Plan
from pools.labels import ATTEMPT, INSTALLATION, JOB, POOL

ROLE = "trainshed/role"
# Annotations, which the reconciler sets and the pod reads through the downward API.
GATE = "trainshed/gate"
GATED = "TRAINSHED_GATED"  # The variable that makes the wrapper wait for that annotation.
COMMIT = "trainshed/commit"

HALT = "halt"
CONTROL_DIR = "/etc/trainshed"
STATE_DIR = "/run/trainshed"
EXIT_FILE = f"{STATE_DIR}/exit"
CONTAINERS = {"": "main", "pytorchjob": "pytorch", "ascendjob": "ascend"}


def of_attempt(plan: Plan, pool: str) -> dict[str, str]:
    launch = plan.launch
    return {INSTALLATION: launch.installation, JOB: launch.job_id, ATTEMPT: str(launch.attempt), POOL: pool}


def selector(labels: dict[str, str]) -> str:
    return ",".join(f"{name}={value}" for name, value in labels.items())


def container(plan: Plan) -> str:
    """The training container's name. It is always the pod's first."""
    return CONTAINERS[plan.operator]
