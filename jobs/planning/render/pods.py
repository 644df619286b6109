"""An instance's pod: its container, then one patch for each further concern."""

from jobs.planning.plan import InstancePlan, Plan, Variables
from jobs.planning.render import labels
from jobs.planning.render.account import account_patch
from jobs.planning.render.ascend import rank_table_patch
from jobs.planning.render.code import code_patch
from jobs.planning.render.files import MEMLOCK, WRAPPER, files_patch
from jobs.planning.render.objects import Manifest, filled, literal, manifest, merged, object_name
from jobs.planning.render.queues import gang_patch
from jobs.planning.render.rdma import ipc_lock_patch
from jobs.planning.render.resources import training_resources
from jobs.planning.render.scheduling import placement_patch
from jobs.planning.render.storage import storage_patch
from jobs.planning.render.variables import plain_variables, secret_names, variables_to_env
from pools.labels import RANK
from pools.sizes import format_bytes
from pools.snapshot import PoolSnapshot


def instance_to_pod(plan: Plan, instance: InstancePlan) -> Manifest:
    template = pod_template(plan, instance, plain_variables(plan, instance))
    if plan.has_barrier:
        template["spec"].update(hostname=instance.name, subdomain=object_name(plan, instance.pool))
    pod = manifest(plan, instance.pool, "v1", "Pod")
    pod["metadata"].update(template["metadata"], name=instance.name)
    pod["metadata"]["labels"][RANK] = str(instance.rank)
    return pod | {"spec": template["spec"]}


def pod_template(plan: Plan, instance: InstancePlan, variables: Variables) -> Manifest:
    pool, task = plan.resolved.pools[instance.pool], plan.spec.task_in(instance.pool)
    user = 0 if instance.as_root else task.run_as_user
    domain = f"{object_name(plan, pool.name)}.{pool.service_domain}"
    spec = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": plan.spec.stop_grace_seconds,
        "automountServiceAccountToken": bool(instance.enters),
        "enableServiceLinks": False,
        "securityContext": {
            "runAsUser": user,
            "runAsGroup": user if task.run_as_group is None else task.run_as_group,
            **filled(runAsNonRoot=user != 0, supplementalGroups=task.groups),
        },
        **filled(
            serviceAccountName=instance.enters and object_name(plan, pool.name),
            imagePullSecrets=[{"name": name} for name in pool.pull_secrets],
            dnsConfig=plan.short_names and {"searches": [domain]},
        ),
        "containers": [container(plan, instance, variables)],
    }
    template: Manifest = {"metadata": {}, "spec": spec}
    own_labels = labels.of_attempt(plan, pool.name) | {labels.ROLE: instance.role}
    for patch in (
        files_patch(plan, pool.name),
        profile_patch(plan, instance),
        restriction_patch(pool),
        storage_patch(plan, pool.name),
        code_patch(plan, instance),
        account_patch(plan, instance),
        ipc_lock_patch(plan, instance),
        rank_table_patch(plan, pool.name),
        placement_patch(plan, instance),
        gang_patch(plan, instance),
        retention_patch(plan, pool.name),
        pool.profile.pod_patch,
        {"metadata": filled(labels=own_labels, finalizers=plan.finalizer and [labels.FINALIZER])},
    ):
        template = merged(template, name_container(patch, labels.container(plan)))
    return template


def name_container(patch: Manifest, container_name: str) -> Manifest:
    """Give the training container's name to a patch's container that has none."""
    containers = patch.get("spec", {}).get("containers")
    if not containers:
        return patch
    named = [{"name": container_name, **each} for each in containers]
    return patch | {"spec": patch["spec"] | {"containers": named}}


def container(plan: Plan, instance: InstancePlan, variables: Variables) -> Manifest:
    pool, task = plan.resolved.pools[instance.pool], plan.spec.task_in(instance.pool)
    # Only the vendor's scheduler writes these annotations, and an empty value would hide the cards.
    from_annotations = (
        pool.profile.env_from_annotations if instance.size.accelerators and pool.scheduler_name else {}
    )
    scripts = [MEMLOCK, WRAPPER] if pool.profile.locks_memory else [WRAPPER]
    secret = {"secretRef": {"name": object_name(plan, pool.name)}}
    return filled(
        name=labels.container(plan),
        image=task.image,
        imagePullPolicy=task.pull_policy or pool.pull_policy,
        command=[word for name in scripts for word in ("/bin/sh", f"{labels.CONTROL_DIR}/{name}")],
        args=[literal(instance.command)],
        env=variables_to_env(variables, from_annotations),
        envFrom=secret_names(plan, pool.name) and [secret],
        resources=training_resources(instance.size, pool),
    )


def profile_patch(plan: Plan, instance: InstancePlan) -> Manifest:
    pool = plan.resolved.pools[instance.pool]
    profile, host_network = pool.profile, plan.resolved.host_network(pool.name)
    memory_limit = pool.limits.of(instance.size).memory
    shm_size = profile.shm_size or (memory_limit and format_bytes(memory_limit))
    volumes: list[Manifest] = [{"name": "dshm", "emptyDir": filled(medium="Memory", sizeLimit=shm_size)}]
    mounts: list[Manifest] = [{"name": "dshm", "mountPath": "/dev/shm"}]
    for number, mount in enumerate(profile.host_mounts):
        name = f"host-{number}"
        volumes.append({"name": name, "hostPath": {"path": mount.host_path}})
        mounts.append(filled(name=name, mountPath=mount.path or mount.host_path, readOnly=mount.read_only))
    security = filled(
        privileged=profile.privileged, capabilities=profile.capabilities and {"add": profile.capabilities}
    )
    spec = filled(
        hostNetwork=host_network,
        dnsPolicy=host_network and "ClusterFirstWithHostNet",
        hostIPC=profile.host_ipc,
        volumes=volumes,
        containers=[filled(volumeMounts=mounts, securityContext=security)],
    )
    return {"metadata": filled(labels=profile.labels, annotations=profile.annotations), "spec": spec}


def restriction_patch(pool: PoolSnapshot) -> Manifest:
    """Keep setuid programs from regaining a forbidden root, as Pod Security's `restricted` asks."""
    if pool.allows_root or pool.profile.privileged:
        return {}
    # Kubernetes refuses to forbid escalation to a container that has this capability.
    escalates = bool({"SYS_ADMIN", "CAP_SYS_ADMIN"} & set(pool.profile.capabilities))
    security = {"allowPrivilegeEscalation": escalates, "capabilities": {"drop": ["ALL"]}}
    pod_security = {"seccompProfile": {"type": "RuntimeDefault"}}
    return {"spec": {"securityContext": pod_security, "containers": [{"securityContext": security}]}}


def retention_patch(plan: Plan, pool: str) -> Manifest:
    """Add the probe by which a retained container, which outlives its command, tells of the end."""
    if not plan.retention_seconds(pool):
        return {}
    probe = {
        "exec": {"command": ["/bin/sh", "-c", f"test ! -s {labels.EXIT_FILE}"]},
        "periodSeconds": 2,
        "timeoutSeconds": 10,
        "failureThreshold": 1,
    }
    return {"spec": {"containers": [{"readinessProbe": probe}]}}
