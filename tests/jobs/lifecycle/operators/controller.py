"""A stand-in for the two operators, without gang scheduling. tests/add_ons runs the real ones."""

import copy
import json
import subprocess
import threading

from tests.harness.api_server import stamp

PREFIX = "training.kubeflow.org"
LOOK_UP_MASTER = "for try in 1 2 3 4 5; do nslookup {} && exit; sleep 2; done; exit 1"


class Controller:
    """`verdicts` maps a word in a job's name to a condition that it gets instead of pods."""

    def __init__(self, cluster):
        self.cluster, self.verdicts = cluster, {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._closing.set()
        self._thread.join()

    def _run(self):
        while not self._closing.wait(0.5):
            found = self.cluster.list("pytorchjobs,ascendjobs,pods,services")
            existing = {(each["kind"], each["metadata"]["name"]) for each in found}
            for job in (each for each in found if each["kind"].endswith("Job")):
                self._reconcile(job, existing)

    def _reconcile(self, job, existing):
        name = job["metadata"]["name"]
        for word, condition in self.verdicts.copy().items():
            if word in name:
                self._set_status(job, condition, {})
                return
        missing = [
            each for each in objects_of(job) if (each["kind"], each["metadata"]["name"]) not in existing
        ]
        if not missing:
            return
        created = {
            "type": "Created",
            "status": "True",
            "reason": f"{job['kind']}Created",
            "message": "is created",
        }
        self._set_status(job, created, {role: {} for role in roles_of(job)})
        # A refused pod shows in an event, and in no condition.
        if error := self._create(*missing):
            subject = owner_of(job) | {"namespace": self.cluster.namespace}
            event = {"apiVersion": "v1", "kind": "Event", "metadata": {"generateName": f"{name}."}}
            event |= {"type": "Warning", "reason": "FailedCreatePod", "message": f"Error creating: {error}"}
            self._create(event | {"involvedObject": subject, "lastTimestamp": stamp()})

    def _set_status(self, job, condition, replicas):
        status = json.dumps({"status": {"conditions": [condition], "replicaStatuses": replicas}})
        patch = ("--subresource=status", "--type=merge", f"--patch={status}")
        self.cluster.kubectl("patch", job["kind"], job["metadata"]["name"], *patch, check=False)

    def _create(self, *manifests):
        """Returns the first error, if any."""
        items = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        argv = self.cluster.kubectl_argv("create", "-f", "-")
        result = subprocess.run(argv, input=items, capture_output=True, text=True)
        return next((line for line in result.stderr.splitlines() if not line.startswith("Warning:")), "")


def roles_of(job):
    return job["spec"].get("pytorchReplicaSpecs") or job["spec"]["replicaSpecs"]


def owner_of(job):
    return {key: job[key] for key in ("apiVersion", "kind")} | {
        key: job["metadata"][key] for key in ("name", "uid")
    }


def pods_of(job):
    roles = roles_of(job)
    replicas = [(role, index) for role in sorted(roles) for index in range(roles[role]["replicas"])]
    return [
        pod_of(job, roles[role], role.lower(), index, rank, len(replicas))
        for rank, (role, index) in enumerate(replicas)
    ]


def objects_of(job):
    """Its pods, and a headless Service for the leader."""
    pods = pods_of(job)
    metadata = {key: pods[0]["metadata"][key] for key in ("name", "ownerReferences")}
    selector = {key: value for key, value in pods[0]["metadata"]["labels"].items() if key.startswith(PREFIX)}
    spec = {"clusterIP": "None", "selector": selector}
    return [*pods, {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}]


def pod_of(job, replica_spec, role, index, rank, count):
    name, pod = job["metadata"]["name"], copy.deepcopy(replica_spec["template"])
    marks = {"job-name": name, "replica-type": role, "replica-index": str(index)}
    labels = {f"{PREFIX}/{key}": value for key, value in marks.items()}
    labels[f"{PREFIX}/operator-name"] = f"{job['kind'].lower()}-controller"
    master = f"{name}-master-0"
    variables = {"MASTER_ADDR": master, "RANK": rank}
    if job["kind"] == "AscendJob":
        cards = int(pod["spec"]["containers"][0]["resources"]["requests"].get("huawei.com/Ascend910", 0))
        variables |= {"WORLD_SIZE": count * cards, "LOCAL_RANK": ",".join(map(str, range(cards)))}
        labels |= marks
    else:
        each = job["spec"].get("nprocPerNode", "auto")
        variables |= {"PET_MASTER_ADDR": master, "PET_NODE_RANK": rank, "PET_NNODES": count}
        variables |= {"PET_NPROC_PER_NODE": each, "WORLD_SIZE": count * (int(each) if each.isdigit() else 1)}
        if role == "worker":
            command = [
                "sh",
                "-c",
                LOOK_UP_MASTER.format(f"{master}.{job['metadata']['namespace']}.svc.cluster.local"),
            ]
            waiting = {"name": "init-pytorch", "image": "lab/busybox:1", "command": command}
            pod["spec"].setdefault("initContainers", []).append(waiting)
    pod["spec"]["containers"][0]["env"] += [
        {"name": key, "value": str(value)} for key, value in variables.items()
    ]
    pod["spec"]["restartPolicy"] = replica_spec["restartPolicy"]
    pod["metadata"]["labels"] |= labels
    owners = [owner_of(job) | {"controller": True}]
    pod["metadata"] |= {"name": f"{name}-{role}-{index}", "ownerReferences": owners}
    return {"apiVersion": "v1", "kind": "Pod"} | pod
