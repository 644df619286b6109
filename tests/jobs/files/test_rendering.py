import json
from dataclasses import replace

import pytest

from jobs.planning.plan import CODE_DIR, Origin
from jobs.planning.render import render
from jobs.planning.render.storage import output_dir
from pools.snapshot import StorageSnapshot
from tests.jobs.planning.plans import JOB_ID, env_of, plan_of, rendered, snapshot, task

GIT = {"source": "git", "address": "https://git.example/a.git", "ref": "main"}
BUCKET = {"source": "bucket", "address": "obs://b/code"}
ORIGINS = {"origins": {"gpu": Origin(bucket="b", key="code/")}}
DISKS = {name: StorageSnapshot(name=name, type="pvc", claim="shared") for name in ("disk", "same")}


def pool(name="gpu", **fields):
    return snapshot(name, **{"tools_image": "hub.example:5000/tools:1", "storage": DISKS} | fields)


def preparers(pod):
    return {each["name"]: each for each in pod["spec"].get("initContainers", [])}


def fetch_env(pod):
    return {each["name"]: each.get("value") for each in preparers(pod)["code"]["env"]}


def test_a_job_that_needs_no_tools_names_no_other_image():
    [plain] = rendered(plan_of(task(), pools=[pool()]))
    assert preparers(plain) == {}
    keyless = task(code={"source": "volume", "storage": "disk"}, output={"storage": "disk"})
    [pod] = rendered(plan_of(keyless, pools=[pool(tools_image="")]))
    assert {name: each["image"] for name, each in preparers(pod).items()} == {
        "code": "train:1",
        "folders": "train:1",
    }


def test_keys_are_in_one_secret_that_only_the_fetch_names():
    plan = plan_of(task(code=BUCKET), pools=[pool()], resolved=ORIGINS, secret_env={"CODE_SECRET_KEY": "own"})
    values = {
        "code/CODE_ACCESS_KEY": "the-key",
        "code/CODE_SECRET_KEY": "the-secret",
        "CODE_SECRET_KEY": "own",
    }
    objects = render(plan, "gpu", values)
    [holder] = [each for each in objects if "the-secret" in json.dumps(each) or "the-key" in json.dumps(each)]
    [pod] = rendered(plan)
    name = holder["metadata"]["name"]
    assert holder["kind"] == "Secret"
    assert name in json.dumps(preparers(pod)["code"])
    assert name not in json.dumps([pod["spec"]["containers"], pod["spec"]["volumes"]])
    assert rendered(plan, "Secret")[-1]["stringData"] == dict.fromkeys(
        ["CODE_ACCESS_KEY", "CODE_SECRET_KEY"], "(hidden)"
    )


def test_the_fetch_gets_no_user_command_and_only_listed_variables():
    env = {
        "MA_MOXING_FWVER": "$(CODE_SECRET_KEY)",
        "MA_PSM_STRATEGY": "ring",
        "HTTPS_PROXY": "job",
        "LD_PRELOAD": "x",
    }
    resolved = ORIGINS | {"workspace_env": {"HTTPS_PROXY": "workspace", "PYTHONSTARTUP": "x"}}
    for code, proxy in ((BUCKET, "pool"), (GIT, "workspace")):
        [pod] = rendered(
            plan_of(task(code=code), pools=[pool(env={"HTTPS_PROXY": "pool"})], resolved=resolved, env=env)
        )
        assert {name: value for name, value in fetch_env(pod).items() if not name.startswith("CODE_")} == {
            "KUBERNETES_POD_NAME": None,
            "MA_MOXING_FWVER": "$$(CODE_SECRET_KEY)",
            "HTTPS_PROXY": proxy,
            "PYTHONPATH": "/opt/trainshed/lib",
            "NVIDIA_VISIBLE_DEVICES": "void",
            "ASCEND_VISIBLE_DEVICES": "",
        }
        assert "train.py" not in json.dumps(preparers(pod))
        assert "envFrom" not in preparers(pod)["code"]
        assert env_of(pod)["MA_PSM_STRATEGY"] == "ring"
        assert pod["spec"]["containers"][0]["workingDir"] == CODE_DIR


@pytest.mark.parametrize(
    ("default", "asked", "image"),
    [
        ("hub.example:5000/tools:1", " 1.0.0-7.2.0-b065.3", "hub.example:5000/tools:1.0.0-7.2.0-b065.3"),
        ("hub.example:5000/tools", "2", "hub.example:5000/tools:2"),
        ("tools:1@sha256:abc", "2", "tools:2"),
        ("tools:1@sha256:abc", "1", "tools:1@sha256:abc"),
        ("tools:1", "unlisted", "tools:1"),
    ],
)
def test_the_version_variable_picks_among_the_listed_tags(default, asked, image):
    pools = [pool(tools_image=default, tools_tags=["1", "2", "1.0.0-7.2.0-b065.3"])]
    plan = plan_of(task(code=GIT), pools=pools, env={"MA_CUSTOM_TOOL_IMAGE_VERSION": asked})
    [pod] = rendered(replace(plan, tools=("mpi",)))
    assert {name: each["image"] for name, each in preparers(pod).items()} == {"code": image, "tools": image}


def test_one_instance_picks_the_commit_for_all_pools_with_that_ref_and_a_retry_keeps_it():
    tasks = [task("a", code=GIT, instances=2), task("b", code=GIT), task("c", code=GIT | {"ref": "dev"})]
    pools = [pool(name) for name in "abc"]
    pods = rendered(plan_of(*tasks, pools=pools))
    names = [pod["metadata"]["name"] for pod in pods]
    assert [fetch_env(pod)["CODE_RESOLVER"] for pod in pods] == [names[0]] * 3 + [names[3]]
    retried = rendered(plan_of(*tasks, pools=pools, resolved={"commits": dict.fromkeys("abc", "f" * 40)}))
    assert {(env["CODE_REF"], env.get("CODE_RESOLVER")) for env in map(fetch_env, retried)} == {
        ("f" * 40, None)
    }


def test_one_claim_is_one_volume_however_often_it_is_mounted():
    mounts = [
        {"storage": "disk", "sub_path": "/a/", "path": "/mnt/a"},
        {"storage": "same", "sub_path": "b", "path": "/mnt/b", "read_only": True},
    ]
    [pod] = rendered(
        plan_of(task(mounts=mounts, code={"source": "volume", "storage": "same"}), pools=[pool()])
    )
    assert [each["name"] for each in pod["spec"]["volumes"] if "persistentVolumeClaim" in each] == [
        "storage-disk"
    ]
    assert [
        each for each in pod["spec"]["containers"][0]["volumeMounts"] if each["name"] == "storage-disk"
    ] == [
        {"name": "storage-disk", "mountPath": "/mnt/a", "subPath": "a"},
        {"name": "storage-disk", "mountPath": "/mnt/b", "subPath": "b", "readOnly": True},
    ]


@pytest.mark.parametrize(
    ("mounts", "parent"),
    [
        ([], "/job/output"),
        ([{"path": "/mnt"}], "/mnt/runs/x"),
        ([{"path": "/mnt", "sub_path": "runs"}], "/mnt/x"),
        ([{"path": "/mnt", "sub_path": "run"}], "/job/output"),
        ([{"path": "/mnt", "read_only": True}], "/job/output"),
        ([{"path": "/mnt"}, {"path": "/mnt/runs", "sub_path": "elsewhere"}], "/job/output"),
    ],
)
def test_the_output_shows_through_a_mount_only_where_it_really_is(mounts, parent):
    own = task(
        mounts=[{"storage": "disk"} | each for each in mounts], output={"storage": "disk", "path": "runs/x"}
    )
    assert output_dir(plan_of(own, pools=[pool()], resolved={"attempt": 2}), "gpu") == f"{parent}/{JOB_ID}"
    assert output_dir(plan_of(own, pools=[pool()], continues="earlierjob"), "gpu") == f"{parent}/earlierjob"


def test_nothing_runs_as_root_in_a_pool_that_forbids_it():
    own = task(code=GIT, output={"storage": "disk"}, run_as_group=2000)
    [pod] = rendered(plan_of(own, pools=[pool(allows_root=False)]))
    rights = [each["securityContext"] for each in preparers(pod).values()]
    assert [(each["runAsUser"], each["runAsGroup"], each["runAsNonRoot"]) for each in rights] == [
        (1000, 2000, True)
    ] * 2
