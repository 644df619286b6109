"""An instance's variables, from the layers that set them. Each layer overrides those before it."""

from jobs.plan import JOB_KEY, Address, InstancePlan, Launch, Plan, Variables
from jobs.render.labels import GATED
from jobs.render.storage import output_dir

FEW_INSTANCES = 16
# The console ends a retained container. This margin only bounds one whose console is gone.
RETENTION_MARGIN_SECONDS = 600
Layer = dict[str, str | Address | None]  # None stands for a secret.


def defaults(launch: Launch, pool_name: str) -> Layer:
    pool = launch.pools[pool_name]
    return {
        "PYTHONUNBUFFERED": "1",
        **pool.profile.env,
        **pool.env,
        **dict.fromkeys(pool.secret_names),
        **launch.workspace_env,
        **dict.fromkeys(launch.workspace_secret_names),
    }


def injected(plan: Plan, instance: InstancePlan) -> Variables:
    launch, profile = plan.launch, plan.launch.pools[instance.pool].profile
    output = output_dir(plan, instance.pool)
    return {
        "TRAINSHED_JOB_NAME": launch.spec.name,
        "TRAINSHED_JOB_ID": launch.job_id,
        "TRAINSHED_ATTEMPT": str(launch.attempt),
        "TRAINSHED_RANK": str(instance.rank),
        **({"OUTPUT_DIR": output} if output else {}),
        **({} if instance.size.accelerators else profile.env_without_cards),
        **instance.env,
    }


def chosen(launch: Launch, pool: str) -> Layer:
    spec = launch.spec
    return {**spec.env, **dict.fromkeys(spec.secret_env), **spec.task_in(pool).env}


def secret_names(plan: Plan, pool: str) -> list[str]:
    layers = defaults(plan.launch, pool) | chosen(plan.launch, pool)
    return [name for name, value in layers.items() if value is None] + ([JOB_KEY] if plan.needs_key else [])


def plain_variables(plan: Plan, instance: InstancePlan) -> Variables:
    """All but the secrets, with what tells the wrapper how to act."""
    layers = {
        **defaults(plan.launch, instance.pool),
        **injected(plan, instance),
        **chosen(plan.launch, instance.pool),
    }
    variables: Variables = {name: value for name, value in layers.items() if value is not None}
    from_gate = [name for name, value in variables.items() if value is Address.LEADER]
    gated = plan.gated and not plan.standalone
    if seconds := plan.retention_seconds(instance.pool):
        variables["TRAINSHED_RETAIN_SECONDS"] = str(seconds + RETENTION_MARGIN_SECONDS)
    if gated:
        # Each look forks a `sleep`, on nodes that are busy starting the job's other instances.
        variables[GATED] = "0.2" if len(plan.instances) <= FEW_INSTANCES else "2"
    if gated and from_gate:
        variables["TRAINSHED_LEADER_VARIABLES"] = " ".join(from_gate)
    for name in from_gate:
        variables[name] = plan.address(plan.leader) if plan.gated else Address.OWN
    return variables
