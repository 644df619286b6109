"""A pool that uses an operator, a scheduler or both, with a queue of its own in that scheduler."""

from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import Run, task

DEFINITIONS = {
    "pytorchjob": "pytorchjobs.kubeflow.org",
    "ascendjob": "ascendjobs.mindxdl.gitee.com",
    "volcano": "podgroups.scheduling.volcano.sh",
    "kueue": "workloads.kueue.x-k8s.io",
}
VOLCANO, KUEUE = "scheduling.volcano.sh/v1beta1", "kueue.x-k8s.io/v1beta2"
QUOTA = 4  # Accelerators.


def installed(cluster):
    definitions = cluster.kubectl("get", "crd", "-o", "name")
    return {name for name, definition in DEFINITIONS.items() if f"/{definition}\n" in definitions}


def named(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def queue_objects(gang, name, accelerator):
    """A queue, and a priority class, both of that name."""
    if gang == "volcano":
        return [
            named(VOLCANO, "Queue", name, spec={"capability": {accelerator: QUOTA}}),
            named("scheduling.k8s.io/v1", "PriorityClass", name, value=1000, preemptionPolicy="Never"),
        ]
    quotas = {"cpu": 100, "memory": "100Gi", accelerator: QUOTA}
    flavor = {"name": name, "resources": [{"name": key, "nominalQuota": n} for key, n in quotas.items()]}
    group = {"coveredResources": list(quotas), "flavors": [flavor]}
    return [
        named(KUEUE, "LocalQueue", name, spec={"clusterQueue": name}),
        named(KUEUE, "ClusterQueue", name, spec={"namespaceSelector": {}, "resourceGroups": [group]}),
        named(KUEUE, "ResourceFlavor", name),
        named(KUEUE, "WorkloadPriorityClass", name, value=1000),
    ]


def refusal_objects(namespace):
    """A policy that refuses the pods of jobs named "refused", but lets their dry runs pass."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    check = {
        "expression": "request.dryRun || !object.metadata.name.startsWith('refused-')",
        "message": "not on a Friday",
    }
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    binding = {
        "policyName": namespace,
        "validationActions": ["Deny"],
        "matchResources": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}},
    }
    version = "admissionregistration.k8s.io/v1"
    return [
        named(version, "ValidatingAdmissionPolicy", namespace, spec=policy),
        named(version, "ValidatingAdmissionPolicyBinding", namespace, spec=binding),
    ]


class Site:
    def __init__(self, console, cluster, operator, gang):
        self.console, self.cluster, self.operator, self.gang = console, cluster, operator, gang
        self.pool = self.queue = cluster.namespace
        self.accelerator = "huawei.com/Ascend910" if operator == "ascendjob" else "nvidia.com/gpu"
        self.kinds = ",".join(DEFINITIONS[name] for name in installed(cluster))
        self.objects = refusal_objects(cluster.namespace)
        self.objects += queue_objects(gang, self.queue, self.accelerator) if gang else []
        self.runs = []

    def settings(self):
        # The built-in Ascend profiles mount driver folders, which the lab's nodes do not have.
        vendor = "ascend" if self.operator == "ascendjob" else "nvidia"
        profile = {"name": self.pool, "settings": {"vendor": vendor, "accelerator": self.accelerator}}
        queueing = {"gang": self.gang, "queue": self.queue, "priority_classes": {self.queue: 5}}
        return {
            "profile": self.console.post("profiles/", profile)["name"],
            "operator": self.operator,
            **(queueing if self.gang else {}),
        }

    def close(self):
        self.cluster.delete(*self.objects)

    def spec(self, command, instances=2, accelerators=1, image=None, **fields):
        size = {"cpu": "50m", "memory": "128Mi", "accelerators": accelerators}
        own = task(self.pool, command, instances, resources=size, **({"image": image} if image else {}))
        return {"name": "test", "kind": "pytorch", "stop_grace_seconds": 10, "tasks": [own]} | fields

    def run(self, *arguments, **fields):
        spec = self.spec(*arguments, **fields)
        self.runs.append(Run(self.console, *spec.pop("tasks"), **spec))
        return self.runs[-1]

    def errors(self, *arguments, **fields):
        report = self.console.post("jobs/check/", self.spec(*arguments, **fields))
        return " ".join(each["message"] for each in report["errors"])

    def leftovers(self, run):
        own = self.cluster.kubectl("get", self.kinds, "-o", "name").split()
        return self.cluster.leftovers(run.id) + [name for name in own if run.id in name]

    def clear(self):
        """Stop what a test has left running, and see that nothing of any of its jobs stays."""
        runs, self.runs = self.runs, []
        for run in runs:
            self.console.api.post(f"jobs/{run.id}/stop/")
        for run in runs:
            run.released()
            eventually(lambda run=run: self._assert_gone(run), timeout=60)

    def _assert_gone(self, run):
        assert self.leftovers(run) == []
        return True

    def check_up(self):
        """The check-up's findings by topic, once its tests have ended."""

        def settled():
            checks = self.console.api.get(f"pools/{self.pool}/checkup/").raise_for_status().json()
            return not any(each["pending"] for each in checks) and checks

        return eventually(settled, timeout=240, interval=2)
