"""An instance's pod: its container, then one patch for each further concern."""

from jobs.plan import Address, InstancePlan, Plan, Variables
from jobs.render import labels
from jobs.render.code import code_patch
from jobs.render.files import WRAPPER, files_patch
from jobs.render.objects import Manifest, field_reference, filled, literal, manifest, merged, object_name
from jobs.render.scheduling import gang_patch, placement_patch
from jobs.render.storage import storage_patch
from jobs.render.variables import plain_variables, secret_names
from pools.labels import RANK
from pools.profiles.schema import Profile
from pools.sizes import Size, format_bytes, format_cpu


def instance_to_pod(plan: Plan, instance: InstancePlan) -> Manifest:
    template = pod_template(plan, instance, plain_variables(plan, instance))
    if plan.gated:
        template["spec"].update(hostname=instance.name, subdomain=object_name(plan, instance.pool))
    pod = manifest(plan, instance.pool, "v1", "Pod")
    pod["metadata"].update(template["metadata"], name=instance.name)
    pod["metadata"]["labels"][RANK] = str(instance.rank)
    return pod | {"spec": template["spec"]}


def pod_template(plan: Plan, instance: InstancePlan, variables: Variables) -> Manifest:
    pool, task = plan.launch.pools[instance.pool], plan.spec.task_in(instance.pool)
    user = 0 if instance.as_root else task.run_as_user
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
            dnsConfig=plan.short_names and {"searches": [f"{plan.name}.{pool.namespace}.svc.cluster.local"]},
        ),
        "containers": [container(plan, instance, variables)],
    }
    template: Manifest = {"metadata": {}, "spec": spec}
    own_labels = labels.of_attempt(plan, pool.name) | {labels.ROLE: instance.role}
    for patch in (
        files_patch(plan, pool.name),
        profile_patch(pool.profile, plan.launch.host_network(pool.name)),
        storage_patch(plan, pool.name),
        code_patch(plan, instance),
        placement_patch(plan, instance),
        gang_patch(plan, pool.name),
        retention_patch(plan, pool.name),
        pool.profile.pod_patch,
        {"metadata": {"labels": own_labels}},
    ):
        template = merged(template, aimed(patch, labels.container(plan)))
    return template


def aimed(patch: Manifest, container_name: str) -> Manifest:
    """In a patch, a container without a name is the training container."""
    containers = patch.get("spec", {}).get("containers")
    if not containers:
        return patch
    named = [{"name": container_name, **each} for each in containers]
    return patch | {"spec": patch["spec"] | {"containers": named}}


def container(plan: Plan, instance: InstancePlan, variables: Variables) -> Manifest:
    pool, task = plan.launch.pools[instance.pool], plan.spec.task_in(instance.pool)
    resources = size_to_resources(instance.size, pool.profile)
    # Only the vendor's scheduler writes these annotations, and an empty value would hide the cards.
    from_annotations = (
        pool.profile.env_from_annotations if instance.size.accelerators and pool.scheduler_name else {}
    )
    secret = {"secretRef": {"name": object_name(plan, pool.name)}}
    return filled(
        name=labels.container(plan),
        image=task.image,
        imagePullPolicy=task.pull_policy or pool.pull_policy,
        command=["/bin/sh", f"{labels.CONTROL_DIR}/{WRAPPER}"],
        args=[literal(instance.command)],
        env=variables_to_env(variables, from_annotations),
        envFrom=secret_names(plan, pool.name) and [secret],
        resources=resources and {"requests": resources, "limits": dict(resources)},
    )


def variables_to_env(variables: Variables, from_annotations: dict[str, str]) -> list[Manifest]:
    references = {"KUBERNETES_POD_NAME": "metadata.name"} | {
        name: f"metadata.annotations['{annotation}']" for name, annotation in from_annotations.items()
    }
    env = [field_reference(name, path) for name, path in references.items() if name not in variables]
    for name, value in variables.items():
        own_address = isinstance(value, Address)
        env.append(
            field_reference(name, "status.podIP")
            if own_address
            else {"name": name, "value": literal(str(value))}
        )
    return env


def size_to_resources(size: Size, profile: Profile) -> dict[str, str]:
    resources = filled(
        cpu=size.cpu and format_cpu(size.cpu),
        memory=size.memory and format_bytes(size.memory),
        **{"ephemeral-storage": size.storage and format_bytes(size.storage)},
    )
    if size.accelerators:
        resources |= {profile.accelerator: str(size.accelerators), **profile.extra_resources}
    return resources


def profile_patch(profile: Profile, host_network: bool) -> Manifest:
    volumes: list[Manifest] = [
        {"name": "dshm", "emptyDir": filled(medium="Memory", sizeLimit=profile.shm_size)}
    ]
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


def retention_patch(plan: Plan, pool: str) -> Manifest:
    """A retained container outlives its command, so it tells of the end by turning unready."""
    if not plan.retention_seconds(pool):
        return {}
    probe = {
        "exec": {"command": ["/bin/sh", "-c", f"test ! -s {labels.EXIT_FILE}"]},
        "periodSeconds": 2,
        "timeoutSeconds": 10,
        "failureThreshold": 1,
    }
    return {"spec": {"containers": [{"readinessProbe": probe}]}}
