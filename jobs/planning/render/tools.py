"""The tools image, the init containers that prepare an instance, and the bundles that they deliver."""

from collections.abc import Sequence

from jobs.planning.plan import InstancePlan, Plan, ResolvedSpec
from jobs.planning.render.devices import hiding_variables
from jobs.planning.render.objects import Manifest, filled, literal
from jobs.planning.render.resources import init_resources
from jobs.planning.render.variables import configured
from jobs.runtime import script
from pools.snapshot import PoolSnapshot

BUNDLES = "/opt/trainshed/bundles"
VOLUME = "trainshed-tools"
PYTHON = "python"  # This bundle is made on delivery, of the tools image's own Python.
VERSION_VARIABLE = "MA_CUSTOM_TOOL_IMAGE_VERSION"

# An admin's own tools image may lack the bundles: MPI then takes its kubectl, and Slurm comes from the job's.
DELIVER = f"""\
for name; do
  mkdir -p "/delivered/$name"
  if [ -d "{BUNDLES}/$name" ]; then cp -RPf "{BUNDLES}/$name/." "/delivered/$name" || exit
  elif [ "$name" = mpi ] && kubectl=$(command -v kubectl); then cp -f "$kubectl" /delivered/mpi || exit
  else echo "The tools image has no bundle for $name."; fi
done
"""


def asked_version(resolved: ResolvedSpec, pool: str) -> str:
    version = configured(resolved, pool).get(VERSION_VARIABLE)
    return version.strip() if isinstance(version, str) else ""


def repository_and_tag(pool: PoolSnapshot) -> tuple[str, str]:
    image = pool.tools_image.partition("@")[0]
    repository, colon, tag = image.rpartition(":")
    return (repository, tag) if colon and "/" not in tag else (image, "latest")


def tools_image(resolved: ResolvedSpec, pool_name: str) -> str:
    pool, asked = resolved.pools[pool_name], asked_version(resolved, pool_name)
    repository, default = repository_and_tag(pool)
    listed = pool.tools_image and asked != default and asked in pool.tools_tags
    return f"{repository}:{asked}" if listed else pool.tools_image


def init_container(
    plan: Plan,
    instance: InstancePlan,
    name: str,
    argv: list[str],
    mounts: list[Manifest],
    as_root: bool = False,
    env: Sequence[Manifest] = (),
) -> Manifest:
    """Return an init container in the tools image or else in the job's, which does for a shell script."""
    pool, task = plan.resolved.pools[instance.pool], plan.spec.task_in(instance.pool)
    user, group = (0, 0) if as_root else (task.run_as_user, task.group_id)
    security: Manifest = {"runAsUser": user, "runAsGroup": group, "allowPrivilegeEscalation": False}
    security |= {"runAsNonRoot": bool(user), **filled(capabilities=user and {"drop": ["ALL"]})}
    return filled(
        name=name,
        image=tools_image(plan.resolved, pool.name) or task.image,
        imagePullPolicy=pool.pull_policy if pool.tools_image else task.pull_policy or pool.pull_policy,
        command=[literal(word) for word in argv],
        env=[*env, *({"name": name, "value": value} for name, value in hiding_variables(pool, 0).items())],
        volumeMounts=mounts,
        resources=init_resources(instance.size, pool),
        securityContext=security,
        terminationMessagePolicy="FallbackToLogsOnError",
    )


def tools_container(plan: Plan, instance: InstancePlan) -> Manifest:
    if plan.tools == (PYTHON,):
        argv = ["/bin/sh", "-c", script("lend_python.sh"), "deliver", f"/delivered/{PYTHON}"]
    else:
        argv = ["/bin/sh", "-c", DELIVER, "deliver", *plan.tools]
    return init_container(plan, instance, "tools", argv, [{"name": VOLUME, "mountPath": "/delivered"}])
