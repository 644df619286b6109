"""A stand-in for the two operators: real pods, named, labelled and brought back as theirs are."""

import copy
import json
import threading

PREFIX = "training.kubeflow.org"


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
            found = self.cluster.list("pytorchjobs,ascendjobs,pods")
            pods = {each["metadata"]["name"] for each in found if each["kind"] == "Pod"}
            for job in (each for each in found if each["kind"] != "Pod"):
                self._reconcile(job, pods)

    def _reconcile(self, job, existing):
        name = job["metadata"]["name"]
        for word, condition in self.verdicts.copy().items():
            if word in name:
                status = json.dumps({"status": {"conditions": [condition], "replicaStatuses": {}}})
                patch = ("--subresource=status", "--type=merge", f"--patch={status}")
                self.cluster.kubectl("patch", job["kind"], name, *patch, check=False)
                return
        missing = [pod for pod in pods_of(job) if pod["metadata"]["name"] not in existing]
        if missing:
            items = json.dumps({"apiVersion": "v1", "kind": "List", "items": missing})
            self.cluster.kubectl("create", "-f", "-", input=items, check=False)


def pods_of(job):
    spec = job["spec"]
    roles = spec.get("pytorchReplicaSpecs") or spec["replicaSpecs"]
    replicas = [(role, index) for role in sorted(roles) for index in range(roles[role]["replicas"])]
    return [
        pod_of(job, roles[role], role.lower(), index, rank, len(replicas))
        for rank, (role, index) in enumerate(replicas)
    ]


def pod_of(job, replica_spec, role, index, rank, count):
    name, pod = job["metadata"]["name"], copy.deepcopy(replica_spec["template"])
    marks = {"job-name": name, "replica-type": role, "replica-index": str(index)}
    labels = {f"{PREFIX}/{key}": value for key, value in marks.items()}
    labels[f"{PREFIX}/operator-name"] = f"{job['kind'].lower()}-controller"
    variables = {"MASTER_ADDR": f"{name}-master-0", "RANK": rank, "WORLD_SIZE": count}
    if job["kind"] == "AscendJob":
        labels |= marks
        pod["spec"].pop("schedulerName")  # The lab has no Volcano.
    else:
        variables |= {"PET_MASTER_ADDR": f"{name}-master-0", "PET_NODE_RANK": rank, "PET_NNODES": count}
        variables["PET_NPROC_PER_NODE"] = job["spec"]["nprocPerNode"]
    pod["spec"]["containers"][0]["env"] += [
        {"name": key, "value": str(value)} for key, value in variables.items()
    ]
    pod["spec"]["restartPolicy"] = replica_spec["restartPolicy"]
    owner = {key: job[key] for key in ("apiVersion", "kind")} | {"name": name, "uid": job["metadata"]["uid"]}
    pod["metadata"]["labels"] |= labels
    pod["metadata"] |= {"name": f"{name}-{role}-{index}", "ownerReferences": [owner | {"controller": True}]}
    return {"apiVersion": "v1", "kind": "Pod"} | pod
