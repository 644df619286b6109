import subprocess

import pytest

from jobs.planning.findings import Invalid
from jobs.submission.importers import import_text
from pools.bootstrap import ensure_local_pool
from pools.models import Pool, Storage
from tests.factories import make_admin, make_workspace
from tests.jobs.submission.importers.files import cards, pod, task, unmentioned
from tests.pools.factories import make_pool


def test_a_pod_becomes_a_single_job_in_the_pool_that_has_its_cards(imported):
    limits = {"cpu": 0.5, "memory": "2e9", "ephemeral-storage": "10Gi", "huawei.com/Ascend910": "8"}
    settings = {
        "terminationGracePeriodSeconds": 300,
        "securityContext": {"runAsUser": 7, "supplementalGroups": [44]},
    }
    result = imported(pod(settings, resources={"limits": limits}, env=[{"name": "EPOCHS", "value": 3}]))
    assert result.spec == {
        "name": "sft",
        "kind": "single",
        "workspace": "default",
        "env": {"EPOCHS": "3"},
        "stop_grace_seconds": 300,
        "tasks": [
            {
                "pool": "ascend",
                "instances": 1,
                "image": "train:1",
                "command": "torchrun train.py",
                "resources": {"cpu": "500m", "memory": "2G", "accelerators": 8, "ephemeral_storage": "10Gi"},
                "run_as_user": 7,
                "groups": [44],
            }
        ],
    }
    assert result.notes == ["Volumes and accelerators were matched to pool ascend, in workspace default."]


def test_cards_are_counted_in_the_chosen_pools_accelerator(imported):
    result = imported(pod(resources=cards(4)), pool=" PPU-roce")
    assert (task(result)["pool"], task(result)["resources"]) == ("ppu-roce", {"accelerators": 4})
    assert not unmentioned(result, "nvidia.com/gpu became the pool's alibabacloud.com/ppu")
    assert not unmentioned(imported(pod(resources=cards(4)), pool="cpu"), "has no accelerators")


def test_a_pool_of_another_workspace_is_refused_and_the_local_one_is_never_guessed(imported):
    make_pool("theirs", [make_workspace("other")])
    with pytest.raises(Invalid, match="no pool “theirs”"):
        imported(pod(), pool="theirs")
    ensure_local_pool()
    Pool.objects.exclude(name="local").update(closed=True)
    assert "pool" not in task(import_text(str(pod()), make_admin()))


def test_no_privilege_comes_from_the_file_and_each_one_asked_for_is_noted(imported):
    Pool.objects.update(allows_root=False)
    volumes = [{"name": "root", "hostPath": {"path": "/mnt/scratch/../.."}}]
    privileged = pod(
        {
            "hostNetwork": True,
            "hostPID": True,
            "serviceAccountName": "root",
            "nodeName": "n1",
            "volumes": volumes,
        },
        securityContext={"privileged": True, "runAsUser": 0, "capabilities": {"add": ["SYS_ADMIN"]}},
        volumeMounts=[{"name": "root", "mountPath": "/host"}],
        env=[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}],
    )
    result = imported(privileged)
    assert result.spec == imported(pod()).spec
    asked = ["hostNetwork", "hostPID", "privileged", "SYS_ADMIN", "serviceAccountName", "nodeName", "/host"]
    assert not unmentioned(result, *asked, "NVIDIA_VISIBLE_DEVICES", "does not allow root")
    assert not unmentioned(imported(privileged, pool="ppu-roce"), "hostNetwork is provided by the pool")


def test_a_field_that_the_import_does_not_know_is_listed_without_its_value(imported):
    settings = {"initContainers": [{"name": "fetch"}], "futureField": {"password": "hunter2"}}
    result = imported(
        pod(settings, livenessProbe={"exec": {}, "periodSeconds": 5}, resources={"claims": ["a"]})
    )
    assert not unmentioned(
        result, "“fetch”", "spec.futureField", "containers.livenessProbe", "containers.resources"
    )
    assert "hunter2" not in str(result)


def test_volumes_are_matched_to_the_workspaces_storage(imported):
    Storage.objects.create(pool=Pool.objects.get(name="cpu"), name="theirs", type="pvc", claim="private")
    sources = {
        "claim": {"persistentVolumeClaim": {"claimName": "datasets", "readOnly": True}},
        "nfs": {"nfs": {"server": "127.0.0.1", "path": "/data/atlas_dls/code/"}},
        "host": {"hostPath": {"path": "/mnt/scratch"}},
        "sibling": {"hostPath": {"path": "/mnt/scratch2"}},
        "private": {"persistentVolumeClaim": {"claimName": "private"}},
    }
    mounts = [{"name": name, "mountPath": f"/{name}", "subPath": "v1"} for name in sources]
    mounts.append({"name": "host", "mountPath": "/escape", "subPath": "../etc"})
    result = imported(
        pod({"volumes": [{"name": name} | source for name, source in sources.items()]}, volumeMounts=mounts)
    )
    assert task(result)["mounts"] == [
        {"storage": "disk", "sub_path": "v1", "path": "/claim", "read_only": True},
        {"storage": "share", "sub_path": "code/v1", "path": "/nfs"},
        {"storage": "scratch", "sub_path": "v1", "path": "/host"},
    ]
    assert not unmentioned(
        result, "/sibling is not mounted", "/private is not mounted", "/escape is not mounted"
    )


def test_the_command_gives_the_program_the_arguments_that_kubernetes_would(imported, tmp_path):
    words = ["a b", "it's", "$HOME", "; echo no", "", "$(NOTE)", "$$(NOTE)", "$(UNSET)", "--key=$(KEY)"]
    env = [{"name": "NOTE", "value": "a$$b *"}, {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "s"}}}]
    result = imported(pod(command=["printf", "%s|"], args=words, env=env, workingDir=str(tmp_path)))
    printed = subprocess.check_output(
        ["/bin/sh", "-c", task(result)["command"]], env={"KEY": "k 1"}, text=True
    )
    assert printed == "a b|it's|$HOME|; echo no||a$b *|$(NOTE)|$(UNSET)|--key=k 1|"


@pytest.mark.parametrize(
    ("container", "command"),
    [
        ({"command": ["/bin/bash", "-c"], "args": ["a\nb $(date)"]}, "a\nb $(date)"),
        ({"command": ["bash", "-ec", "a; b"]}, "bash -ec 'a; b'"),
        ({"command": "python train.py"}, "python train.py"),
        ({"command": None, "args": ["python", "train.py"]}, "python train.py"),
        ({"command": None, "args": ["--epochs", 3]}, None),
    ],
)
def test_each_way_to_write_a_command(imported, container, command):
    result = imported(pod(**container))
    assert task(result).get("command") == command
    assert command or not unmentioned(result, "--epochs 3", "entry point")


def test_variables_come_from_the_files_config_maps_and_secrets_are_asked_for_again(imported):
    config = {"kind": "ConfigMap", "apiVersion": "v1", "metadata": {"name": "c"}, "data": {"LR": "0.1"}}
    secret = {"kind": "Secret", "metadata": {"name": "s"}, "stringData": {"WANDB": "hunter2"}}
    sources = [
        {"configMapRef": {"name": "c"}, "prefix": "T_"},
        {"secretRef": {"name": "s"}},
        {"secretRef": {"name": "gone"}},
    ]
    env = [
        {"name": "RATE", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "LR"}}},
        {"name": "HF_TOKEN", "value": "<your token>"},
        {"name": "bad-name", "value": "x"},
    ]
    result = imported(config, secret, pod(envFrom=sources, env=env))
    assert result.spec["env"] == {"T_LR": "0.1", "RATE": "0.1"}
    assert result.spec["secret_env"] == {"WANDB": None, "HF_TOKEN": None}
    assert not unmentioned(result, "“gone”", "bad-name", "The Secret “s” is not created")
    assert "hunter2" not in str(result)
