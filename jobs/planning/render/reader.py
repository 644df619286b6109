"""The reader pod, through which the console reads a volume that no running instance has mounted.

It mounts what the workspace has of the storage, since a deeper subPath could be a link to anywhere on the
volume. So it serves all of the workspace's jobs that have the same run user.
"""

import json
from hashlib import sha256

from jobs.planning.render.devices import hiding_variables
from jobs.planning.render.folders import REFUSE_LINKS, VOLUMES
from jobs.planning.render.labels import STATE_DIR
from jobs.planning.render.objects import Manifest, filled, literal, merged
from jobs.planning.render.storage import mount_of_storage, storage_to_volume
from jobs.planning.spec import Task
from jobs.runtime import script
from pools.affinity import away_from, only_on
from pools.snapshot import PoolSnapshot

LABEL = "trainshed/reader"  # Its value is the installation's ID.
CONTAINER, MOUNT = "reader", "/storage"
ENTER = ("/bin/sh", "-c", f': >{STATE_DIR}/$$ && exec "$@"', "sh")  # Keeps the pod from ending meanwhile.
LIFETIME_SECONDS = 24 * 3600  # Bounds one in which a shell has lost its connection unnoticed.
NOBODY = 65534
RESOURCES = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}}


def reader_pod(
    pool: PoolSnapshot, task: Task, installation: str, idle_seconds: int, node: str = "", arch: str = ""
) -> Manifest:
    """Return the pod for a task's output. Its name follows from its settings."""
    assert task.output
    storage = pool.storage[task.output.storage]
    volume = storage_to_volume(pool, storage.name)
    user = task.run_as_user or (0 if pool.allows_root else NOBODY)
    argv = ["/bin/sh", "-c", script("reader_pod.sh"), "reader", str(idle_seconds), STATE_DIR]
    mounts = [mount_of_storage(pool, storage.name, MOUNT, True), {"name": "state", "mountPath": STATE_DIR}]
    checks = []
    if storage.folder and pool.tools_image:
        whole = {"name": volume["name"], "mountPath": f"{VOLUMES}/{storage.name}", "readOnly": True}
        check = ["/bin/sh", "-c", REFUSE_LINKS, "folder-check", storage.name, storage.folder]
        checks = [_container(pool, task, "folder-check", check, [whole], user)]
    security = {
        "runAsUser": user,
        "runAsGroup": task.group_id,
        "seccompProfile": {"type": "RuntimeDefault"},
        **filled(runAsNonRoot=user != 0, supplementalGroups=task.groups),
    }
    patch = pool.profile.pod_patch
    spec = {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": LIFETIME_SECONDS,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": merged(security, patch.get("spec", {}).get("securityContext") or {}),
        "volumes": [volume, {"name": "state", "emptyDir": {}}],
        "containers": [_container(pool, task, CONTAINER, argv, mounts, user)],
        **filled(
            initContainers=checks,
            imagePullSecrets=[{"name": name} for name in pool.pull_secrets],
            nodeSelector=pool.selector(0) | filled(**{"kubernetes.io/arch": not pool.tools_image and arch}),
            tolerations=[*pool.tolerations, *(patch.get("spec", {}).get("tolerations") or ())],
            affinity=only_on(node) if node else away_from(pool.excluded_nodes),
        ),
    }
    digest = sha256(json.dumps([installation, spec], sort_keys=True).encode()).hexdigest()[:16]
    # A cluster's policy may ask for labels that the profile adds.
    marks = merged(pool.profile.labels, patch.get("metadata", {}).get("labels") or {}) | {LABEL: installation}
    metadata = {"name": f"trainshed-reader-{digest}", "namespace": pool.namespace, "labels": marks}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _container(
    pool: PoolSnapshot, task: Task, name: str, argv: list[str], mounts: list[Manifest], user: int
) -> Manifest:
    capabilities = {"drop": ["ALL"], **filled(add=not user and ["DAC_OVERRIDE"])}  # As root has in a job.
    return filled(
        name=name,
        image=pool.tools_image or task.image,
        imagePullPolicy=pool.pull_policy or "IfNotPresent",
        command=[literal(word) for word in argv],
        env=[{"name": name, "value": value} for name, value in hiding_variables(pool, 0).items()],
        volumeMounts=mounts,
        # A LimitRange may forbid so small a size, but not its own defaults.
        resources=not pool.limits.requests.memory and RESOURCES,
        securityContext={
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": capabilities,
        },
        terminationMessagePolicy="FallbackToLogsOnError",
    )
