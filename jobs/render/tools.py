"""The tools image, the init containers that prepare an instance, and the bundles that they deliver."""

from jobs.plan import InstancePlan, Launch, Plan
from jobs.render.objects import Manifest, filled, literal
from jobs.render.variables import chosen, defaults
from pools.sizes import format_bytes, format_cpu
from pools.snapshot import PoolSnapshot

BUNDLES = "/opt/trainshed/bundles"
VOLUME = "trainshed-tools"
VERSION_VARIABLE = "MA_CUSTOM_TOOL_IMAGE_VERSION"
LEAST_CPU_LIMIT, LEAST_MEMORY_LIMIT = 1000, 512 * 1024**2

# An admin's own tools image may lack the bundles: MPI then takes its kubectl, and Slurm comes from the job's.
DELIVER = f"""\
for name; do
  mkdir -p "/delivered/$name"
  if [ -d "{BUNDLES}/$name" ]; then cp -RPf "{BUNDLES}/$name/." "/delivered/$name" || exit
  elif [ "$name" = mpi ] && kubectl=$(command -v kubectl); then cp -f "$kubectl" /delivered/mpi || exit
  else echo "The tools image has no bundle for $name."; fi
done
"""


def asked_version(launch: Launch, pool: str) -> str:
    version = (defaults(launch, pool) | chosen(launch, pool)).get(VERSION_VARIABLE)
    return version.strip() if isinstance(version, str) else ""


def repository_and_tag(pool: PoolSnapshot) -> tuple[str, str]:
    image = pool.tools_image.partition("@")[0]
    repository, colon, tag = image.rpartition(":")
    return (repository, tag) if colon and "/" not in tag else (image, "latest")


def tools_image(launch: Launch, pool_name: str) -> str:
    pool, asked = launch.pools[pool_name], asked_version(launch, pool_name)
    repository, default = repository_and_tag(pool)
    listed = pool.tools_image and asked != default and asked in pool.tools_tags
    return f"{repository}:{asked}" if listed else pool.tools_image


def init_container(
    plan: Plan, instance: InstancePlan, name: str, argv: list[str], as_root: bool = False, **more: object
) -> Manifest:
    """In the tools image. A pool without one uses the job's image, which does for a shell script."""
    pool, task = plan.launch.pools[instance.pool], plan.spec.task_in(instance.pool)
    user, group = (0, 0) if as_root else run_as(plan, instance)
    security: Manifest = {"runAsUser": user, "runAsGroup": group, "allowPrivilegeEscalation": False}
    security |= {"runAsNonRoot": bool(user), **filled(capabilities=user and {"drop": ["ALL"]})}
    return filled(
        name=name,
        image=tools_image(plan.launch, pool.name) or task.image,
        imagePullPolicy=pool.pull_policy if pool.tools_image else task.pull_policy or pool.pull_policy,
        command=[literal(word) for word in argv],
        **more,
        resources=_resources(instance),
        securityContext=security,
        terminationMessagePolicy="FallbackToLogsOnError",
    )


def run_as(plan: Plan, instance: InstancePlan) -> tuple[int, int]:
    task = plan.spec.task_in(instance.pool)
    return task.run_as_user, task.run_as_user if task.run_as_group is None else task.run_as_group


def _resources(instance: InstancePlan) -> Manifest:
    """A pod is charged the larger of this and its training container's, so the same requests cost nothing."""
    cpu, memory = instance.size.cpu, instance.size.memory
    requests = filled(cpu=cpu and format_cpu(cpu), memory=memory and format_bytes(memory))
    limits = filled(
        cpu=cpu and format_cpu(max(cpu, LEAST_CPU_LIMIT)),
        memory=memory and format_bytes(max(memory, LEAST_MEMORY_LIMIT)),
    )
    return filled(requests=requests, limits=limits)


def tools_container(plan: Plan, instance: InstancePlan) -> Manifest:
    argv = ["/bin/sh", "-c", DELIVER, "deliver", *plan.tools]
    mounts = [{"name": VOLUME, "mountPath": "/delivered"}]
    return init_container(plan, instance, "tools", argv, volumeMounts=mounts)
