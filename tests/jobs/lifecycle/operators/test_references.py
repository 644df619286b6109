"""What the wizard makes, beside the vendors' own manifests, and before the real CRDs."""

import json
import re
import textwrap

import pytest
import yaml
from django.urls import reverse

from jobs.web.wizard.draft import values_of
from pools.models import Storage
from tests.factories import make_admin, make_workspace
from tests.pools.factories import make_pool

NFS = {
    "code": "/data/atlas_dls/public/code/",
    "data": "/data/atlas_dls/public/dataset/",
    "output": "/data/atlas_dls/output/",
}
OUR_VOLUMES = {"trainshed", "trainshed-state", "trainshed-ranks", "trainshed-ipc-lock"}


@pytest.fixture
def from_wizard(db, client, cluster_a, crds):
    """The job's last manifest, for a new pool with these settings."""
    team = make_workspace()
    client.force_login(make_admin(workspace=team))

    def download(spec, storage=None, **settings):
        pool = make_pool(
            "vendor", [team], kubeconfig=cluster_a.kubeconfig, namespace=cluster_a.namespace, **settings
        )
        for name, fields in (storage or {}).items():
            Storage.objects.create(pool=pool, name=name, **fields).workspaces.add(team)
        values = values_of(spec | {"name": "reference", "tasks": [spec["tasks"][0] | {"pool": "vendor"}]})
        values["action"] = "download"
        response = client.post(reverse("jobs:new"), dict(values.lists()))
        assert "attachment" in response.get("Content-Disposition", ""), response.context["errors"]
        made = list(yaml.safe_load_all(response.content))[-1]
        cluster_a.kubectl(
            "create", "--dry-run=server", "--validate=strict", "-f", "-", input=json.dumps(made)
        )
        return made

    return download


def pod_facts(pod):
    """What a pod is, whatever its volumes are called. Trainshed starts the command through its wrapper."""
    spec = pod["spec"]
    (container,) = spec["containers"]
    volumes = {each["name"]: {key: each[key] for key in each.keys() - {"name"}} for each in spec["volumes"]}
    mounts = {
        each["mountPath"].rstrip("/"): (volumes[each["name"]], each.get("subPath"))
        for each in container["volumeMounts"]
        if each["name"] not in OUR_VOLUMES
    }
    marks = pod.get("metadata", {})
    return {
        "labels": {key: value for key, value in marks.get("labels", {}).items() if "trainshed" not in key},
        "annotations": marks.get("annotations"),
        "mounts": json.loads(json.dumps(mounts).replace('/"', '"')),
        "limits": {
            key: str(value) for key, value in container.get("resources", {}).get("limits", {}).items()
        },
        "command": container["args"][-1].strip(),
        **{key: container.get(key) for key in ("image", "imagePullPolicy", "securityContext")},
        **{key: spec.get(key) for key in ("hostNetwork", "hostIPC", "dnsPolicy", "imagePullSecrets")},
    }


def container_of(replicas):
    return replicas["template"]["spec"]["containers"][0]


def ascend_sample(shared_dir, framework, shape):
    file = shared_dir / "samples" / f"{framework}_{shape}_acjob.yaml"
    if file.exists():
        return yaml.safe_load(file.read_text())
    # TensorFlow on one machine is PyTorch's sample with a Chief for its Master.
    text = (shared_dir / "samples" / "pytorch_standalone_acjob.yaml").read_text()
    return yaml.safe_load(text.replace("pytorch", "tensorflow").replace("Master", "Chief"))


@pytest.mark.parametrize("shape", ["standalone", "multinodes"])
@pytest.mark.parametrize("framework", ["tensorflow", "pytorch", "mindspore"])
def test_an_ascendjob_agrees_with_the_vendors_sample(
    from_wizard, volcano_queue, shared_dir, framework, shape
):
    sample = ascend_sample(shared_dir, framework, shape)
    roles = sample["spec"]["replicaSpecs"]
    computing = container_of(list(roles.values())[-1])
    task = {
        "instances": 2 if shape == "multinodes" else 1,
        "resources": {"accelerators": computing["resources"]["limits"]["huawei.com/Ascend910"]},
        "image": computing["image"],
        "pull_policy": "IfNotPresent",
        "command": computing["args"][0],
        "roles": {name.lower(): {"command": container_of(role)["args"][0]} for name, role in roles.items()},
        "mounts": [{"storage": name, "path": f"/job/{name}"} for name in NFS],
    }
    selector = {"host-arch": "huawei-arm", "accelerator-type": "module"}
    made = from_wizard(
        {"kind": framework, "one_per_node": shape == "multinodes", "tasks": [task]},
        {name: {"type": "nfs", "server": "127.0.0.1", "path": path} for name, path in NFS.items()},
        profile="ascend",
        operator="ascendjob",
        node_selector=selector,
        gang="volcano",
        queue=volcano_queue,
    )
    assert (made["apiVersion"], made["kind"]) == (sample["apiVersion"], sample["kind"])
    assert made["metadata"]["labels"]["framework"] == sample["metadata"]["labels"]["framework"]
    for key in ("schedulerName", "successPolicy"):
        assert made["spec"][key] == sample["spec"][key]
    assert made["spec"]["runPolicy"]["schedulingPolicy"] == sample["spec"]["runPolicy"][
        "schedulingPolicy"
    ] | {"queue": volcano_queue}
    assert made["spec"]["replicaSpecs"].keys() == roles.keys()
    for name, theirs in roles.items():
        ours = made["spec"]["replicaSpecs"][name]
        assert (ours["replicas"], ours["restartPolicy"]) == (theirs["replicas"], theirs["restartPolicy"])
        expected = pod_facts(theirs["template"])
        # One sample leaves /dev/shm at 64 MB; every Trainshed pod has a larger one.
        expected["mounts"].setdefault("/dev/shm", [{"emptyDir": {"medium": "Memory"}}, None])
        # The samples name no CPU or memory, which Trainshed limits but does not reserve.
        observed, resources = pod_facts(ours["template"]), container_of(ours)["resources"]
        assert observed["mounts"]["/dev/shm"][0]["emptyDir"].pop("sizeLimit") == observed["limits"].pop(
            "memory"
        )
        # The operator adds these only if it was started with gang scheduling.
        assert observed["annotations"].keys() == {"scheduling.k8s.io/group-name", "volcano.sh/task-spec"}
        assert observed["limits"].pop("cpu") and observed | {"annotations": None} == expected
        assert container_of(ours)["name"] == container_of(theirs)["name"]
        assert container_of(ours).get("ports") == (
            None if name == "Worker" else container_of(theirs)["ports"]
        )
        assert resources["requests"] == resources["limits"] | {"cpu": "0", "memory": "0"}
        assert ours["template"]["spec"]["nodeSelector"] == selector
    if (framework, shape) == ("mindspore", "multinodes"):
        expected = json.dumps(roles["Worker"]["template"]["spec"]["affinity"])
        affinity = made["spec"]["replicaSpecs"]["Worker"]["template"]["spec"]["affinity"]
        assert affinity == json.loads(expected.replace(sample["metadata"]["name"], made["metadata"]["name"]))


def test_a_vnpu_is_asked_for_once(from_wizard):
    task = {"image": "train:1", "command": "true", "resources": {"accelerators": 1}}
    made = from_wizard({"kind": "pytorch", "tasks": [task]}, profile="ascend-vnpu", operator="ascendjob")
    assert container_of(made["spec"]["replicaSpecs"]["Master"])["resources"]["requests"] == {
        "huawei.com/Ascend910-2c": "1",
        "cpu": "0",
        "memory": "0",
    }


@pytest.fixture
def ppu_manifests(shared_dir):
    (document,) = shared_dir.glob("reference/002_*.txt")
    text = document.read_text()
    pod = re.search(r"^   apiVersion: v1.*?claimName: \S+", text, re.S | re.M)[0]
    pod = re.sub(r"<YOUR_(\w+)>", lambda found: found[1].lower().replace("_", "-"), textwrap.dedent(pod))
    return yaml.safe_load(pod), yaml.safe_load(text[text.index('apiVersion: "kubeflow.org') :])


def ppu_task(container, cluster, pull_secret):
    cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": pull_secret}})
    limits = container["resources"]["limits"]
    resources = {
        "cpu": limits["cpu"],
        "memory": limits["memory"],
        "accelerators": limits["alibabacloud.com/ppu"],
    }
    return {
        "image": container["image"],
        "command": container["args"][1],
        "resources": resources | {"ephemeral_storage": limits.get("ephemeral-storage", "")},
    }


def test_the_ppu_pytorchjob_agrees_with_the_vendors(from_wizard, cluster_a, ppu_manifests):
    sample = ppu_manifests[1]
    roles = sample["spec"]["pytorchReplicaSpecs"]
    task = ppu_task(container_of(roles["Master"]), cluster_a, "acs-image-secret")
    made = from_wizard(
        {"kind": "pytorch", "tasks": [task | {"instances": 2, "pull_policy": "Always"}]},
        profile="ppu-roce",
        operator="pytorchjob",
        pull_secrets=["acs-image-secret"],
    )
    assert sample["metadata"]["labels"].items() <= made["metadata"]["labels"].items()
    assert made["spec"]["pytorchReplicaSpecs"].keys() == roles.keys()
    for name, theirs in roles.items():
        ours = made["spec"]["pytorchReplicaSpecs"][name]
        assert (ours["replicas"], ours["restartPolicy"]) == (theirs["replicas"], theirs["restartPolicy"])
        assert pod_facts(ours["template"]) == pod_facts(theirs["template"])
        assert container_of(ours)["name"] == "pytorch"
        assert container_of(theirs)["env"][0] in container_of(ours)["env"]


def test_the_ppu_pod_agrees_with_the_vendors(from_wizard, cluster_a, ppu_manifests):
    sample = ppu_manifests[0]
    (container,) = sample["spec"]["containers"]
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    cluster_a.apply(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "pvc"}, "spec": claim}
    )
    mounts = [
        {"storage": "data", "sub_path": m["subPath"], "path": m["mountPath"]}
        for m in container["volumeMounts"][1:]
    ]
    made = from_wizard(
        {
            "kind": "single",
            "env": {each["name"]: each["value"] for each in container["env"]},
            "tasks": [ppu_task(container, cluster_a, "image-secret") | {"mounts": mounts}],
        },
        {"data": {"type": "pvc", "claim": "pvc"}},
        profile="ppu",
        pull_secrets=["image-secret"],
    )
    assert pod_facts(made) == pod_facts(sample)
    assert all(each in made["spec"]["containers"][0]["env"] for each in container["env"])
