import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.planning.findings import Invalid
from jobs.planning.plan import SHARED_PORTS, Placement
from jobs.planning.render import render, standalone
from jobs.planning.render.objects import literal
from tests.jobs.planning.plans import PROFILES, env_of, plan_of, rendered, snapshot, task

STEM = "run-abcdefghij-1"
RENDEZVOUS = ("MASTER_ADDR", "MASTER_PORT", "NNODES", "NODE_RANK", "NPROC_PER_NODE")


def reference(path):
    return {"fieldRef": {"apiVersion": "v1", "fieldPath": path}}


def annotation_file(name):
    return {"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['trainshed/{name}']"}}


def test_a_single_job_is_this_pod():
    resources = {"cpu": "2", "memory": "4Gi", "nvidia.com/gpu": "1"}
    plan = plan_of(task(resources={"cpu": 2, "memory": "4Gi", "accelerators": 1}), kind="single")
    assert [each["kind"] for each in render(plan, "gpu")] == ["ConfigMap", "NetworkPolicy", "Pod"]
    files = ("wrapper.sh", "stop.sh", "python/sitecustomize.py", "python/trainshed_listener.py")
    scripts = [{"key": name.replace("/", "_"), "path": name} for name in files]
    sources = [
        {"configMap": {"name": STEM, "items": scripts}},
        {"downwardAPI": {"items": [annotation_file("gate"), annotation_file("commit")]}},
    ]
    container = {
        "name": "main",
        "image": "train:1",
        "command": ["/bin/sh", "/etc/trainshed/wrapper.sh"],
        "args": ["python train.py"],
        "env": [
            {"name": "KUBERNETES_POD_NAME", "valueFrom": reference("metadata.name")},
            {"name": "PYTHONUNBUFFERED", "value": "1"},
            {"name": "TRAINSHED_JOB_NAME", "value": "run"},
            {"name": "TRAINSHED_JOB_ID", "value": "abcdefghij"},
            {"name": "TRAINSHED_ATTEMPT", "value": "1"},
            {"name": "TRAINSHED_RANK", "value": "0"},
            {"name": "ASCEND_VISIBLE_DEVICES", "value": ""},
            {"name": "TRAINSHED_FLUSH_AT_EXIT", "value": "1"},
        ],
        "resources": {"requests": resources, "limits": resources},
        "volumeMounts": [
            {"name": "trainshed", "mountPath": "/etc/trainshed"},
            {"name": "trainshed-state", "mountPath": "/run/trainshed"},
            {"name": "dshm", "mountPath": "/dev/shm"},
        ],
    }
    marks = {
        "installation": "here",
        "job": "abcdefghij",
        "attempt": "1",
        "pool": "gpu",
        "role": "main",
        "rank": "0",
    }
    assert rendered(plan)[0] == {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"{STEM}-main",
            "namespace": "team",
            "labels": {f"trainshed/{key}": value for key, value in marks.items()},
            "finalizers": ["trainshed/result"],
        },
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 60,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {"runAsUser": 1000, "runAsGroup": 1000, "runAsNonRoot": True},
            "containers": [container],
            "volumes": [
                {"name": "trainshed", "projected": {"sources": sources}},
                {"name": "trainshed-state", "emptyDir": {}},
                {"name": "dshm", "emptyDir": {"medium": "Memory", "sizeLimit": "4Gi"}},
            ],
        },
    }


def test_pytorch_instances_get_the_rendezvous_variables_and_their_twins():
    env = env_of(rendered(plan_of(task(instances=3, resources={"accelerators": 8})))[2])
    expected = [f"{STEM}-master-0.{STEM}", "29500", "3", "2", "8"]
    assert [env[name] for name in RENDEZVOUS] == [env[f"PET_{name}"] for name in RENDEZVOUS] == expected


def test_ranks_are_global_and_follow_task_order():
    plan = plan_of(task("east", instances=2, resources={"accelerators": 8}), task("west"), federation="f")
    envs = [env_of(pod) for pod in rendered(plan)]
    assert [(e["NNODES"], e["NODE_RANK"], e["NPROC_PER_NODE"]) for e in envs] == [
        ("3", "0", "8"),
        ("3", "1", "8"),
        ("3", "2", "1"),
    ]
    assert envs[2]["TRAINSHED_LEADER_VARIABLES"] == "MASTER_ADDR PET_MASTER_ADDR"


@pytest.mark.parametrize("name", ["7b-run", "图像分类 v2", "x" * 80, "_", "a" * 23 + " b", "É--ß"])
def test_any_name_gives_valid_unique_object_names(name):
    objects = render(plan_of(task(instances=100), name=name), "gpu")
    names = {(each["kind"], each["metadata"]["name"]) for each in objects}
    assert len(names) == 103
    assert all(re.fullmatch(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?", name) for _kind, name in names)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("$()Aa", max_size=10))
def test_text_survives_kubernetes_expansion(text):
    expanded = re.sub(r"\$\$|\$\(.*?\)", lambda found: "$" if found[0] == "$$" else "?", literal(text))
    assert expanded == text


def test_a_job_without_cards_sees_no_gpu():
    assert env_of(rendered(plan_of())[0])["NVIDIA_VISIBLE_DEVICES"] == "void"


def test_variables_override_from_pool_to_task():
    pool = snapshot(env={"A": "pool", "B": "pool", "C": "pool", "D": "pool"}, secret_names=["E"])
    plan = plan_of(
        task(env={"D": "task"}),
        pools=[pool],
        env={"C": "job", "D": "job", "E": "job"},
        resolved={"workspace_env": {"B": "team", "C": "team"}},
    )
    env = env_of(rendered(plan)[0])
    assert [env[name] for name in "ABCDE"] == ["pool", "team", "job", "task", "job"]
    assert rendered(plan, "Secret") == []


def test_secrets_are_only_in_the_secret_and_masked_in_a_preview():
    plan = plan_of(pools=[snapshot(env={"HF_TOKEN": "plain"})], secret_env={"HF_TOKEN": "hf_123"})
    assert "hf_123" not in json.dumps(render(plan, "gpu"))
    assert "HF_TOKEN" not in env_of(rendered(plan)[0])
    given_values = {"HF_TOKEN": "hf_123", "OTHER": "x"}
    assert rendered(plan, "Secret", secrets=given_values)[0]["stringData"] == {"HF_TOKEN": "hf_123"}


def test_the_host_network_takes_a_port_of_its_own():
    pod = rendered(plan_of(task(instances=2), pools=[snapshot(profile="ppu-roce")]))[0]
    assert (pod["spec"]["hostNetwork"], pod["spec"]["dnsPolicy"]) == (True, "ClusterFirstWithHostNet")
    assert int(env_of(pod)["MASTER_PORT"]) in SHARED_PORTS


def test_a_profile_patch_merges_but_cannot_take_our_labels():
    patch = {
        "metadata": {"labels": {"team": "a", "trainshed/job": "other"}},
        "spec": {
            "enableServiceLinks": None,
            "containers": [{"env": [{"name": "X", "value": "1"}]}, {"name": "proxy", "image": "proxy:1"}],
        },
    }
    pod = rendered(plan_of(pools=[snapshot(profile=PROFILES["nvidia"] | {"pod_patch": patch})]))[0]
    assert [each["name"] for each in pod["spec"]["containers"]] == ["main", "proxy"]
    assert {"X", "NNODES"} <= env_of(pod).keys()
    assert "enableServiceLinks" not in pod["spec"]
    assert [pod["metadata"]["labels"][key] for key in ("team", "trainshed/job")] == ["a", "abcdefghij"]


def test_placement_becomes_a_selector_and_an_affinity():
    placements = {"gpu": Placement(arch="arm64", avoid_nodes=["n2"])}
    plan = plan_of(pools=[snapshot(excluded_nodes=["n1"])], resolved={"placements": placements})
    spec = rendered(plan)[0]["spec"]
    (term,) = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][
        "nodeSelectorTerms"
    ]
    assert spec["nodeSelector"] == {"kubernetes.io/arch": "arm64"}
    assert [(each["operator"], each["values"]) for each in term["matchFields"]] == [
        ("NotIn", ["n1"]),
        ("NotIn", ["n2"]),
    ]


def test_standalone_manifests_wait_for_no_console():
    pod = standalone(plan_of(task(instances=2), retention={}))[-1]
    assert not {"TRAINSHED_GATED", "TRAINSHED_RETAIN_SECONDS"} & env_of(pod).keys()
    assert pod["metadata"]["labels"]["trainshed/installation"] != "here"
    with pytest.raises(Invalid, match="cross-pool"):
        standalone(plan_of(task("east"), task("west"), federation="f"))
