"""TrainJob, RayJob and JobSet."""

import json
import shlex
import subprocess

import pytest

from jobs.planning.findings import Invalid
from tests.jobs.submission.importers.files import cards, manifest, task, template, unmentioned
from tests.jobs.submission.importers.test_formats import planned

TRAINER = {"image": "train:1", "command": ["python", "train.py"], "numNodes": 2, "resourcesPerNode": cards(4)}
RAY_POD = {"spec": {"containers": [{"name": "ray", "image": "ray:1", "resources": cards(2)}]}}


def train_job(runtime="torch-distributed", trainer=TRAINER, **spec):
    return manifest("TrainJob", runtimeRef={"name": runtime}, trainer=trainer, **spec)


def runtime(policy, *jobs):
    document = manifest(
        "ClusterTrainingRuntime", mlPolicy=policy, template={"spec": {"replicatedJobs": jobs}}
    )
    return document | {"metadata": {"name": "ours"}}


def replicated(name, pods=1, replicas=1, after=None, **container):
    job = {"parallelism": pods, "completions": pods, "template": template(**{"name": name} | container)}
    return {"name": name, "replicas": replicas, "dependsOn": after, "template": {"spec": job}}


def ray_job(*groups, head=None, **spec):
    head = {"template": template(command=None, image="ray:1")} | (head or {})
    cluster = {"headGroupSpec": head, "workerGroupSpecs": [{"template": RAY_POD} | each for each in groups]}
    return manifest("RayJob", "ray.io/v1", **{"entrypoint": "python a.py", "rayClusterSpec": cluster} | spec)


def job_set(*jobs, **spec):
    return manifest("JobSet", replicatedJobs=jobs, **spec)


@pytest.mark.parametrize(
    ("document", "kind", "instances"),
    [
        (train_job(), "pytorch", "master:4 worker:4"),
        (train_job("JAX-distributed"), "jax", "coordinator:4 worker:4"),
        (train_job("deepspeed-distributed"), "mpi", "launcher:4 worker:4"),
        (ray_job(), "ray", "head:0"),
        (ray_job({"replicas": 1, "numOfHosts": 2}, {"minReplicas": 1}), "ray", "head:0" + " worker:2" * 3),
        (ray_job({"replicas": 5, "maxReplicas": 1}, {"replicas": 0}), "ray", "head:0 worker:2"),
        (job_set(replicated("a")), "single", "main:0"),
        (job_set(replicated("a", 2, 2)), "pytorch", "master:0 worker:0 worker:0 worker:0"),
        (job_set(replicated("a", 2, image="jax:1", command=["run"])), "jax", "coordinator:0 worker:0"),
        (
            job_set(replicated("b", 2, resources=cards(8)), replicated("a", command=["mpirun", "a"])),
            "mpi",
            "launcher:0 worker:8 worker:8",
        ),
    ],
)
def test_each_becomes_a_job_that_can_be_planned(imported, member, document, kind, instances):
    spec = imported(document, pool="nvidia").spec
    assert (spec["kind"], planned(member, spec)) == (kind, instances)


def test_a_train_job_overrides_its_patches_and_those_its_runtime(imported):
    env = [{"name": "KEPT", "value": "1"}, {"name": "LR", "value": "1"}]
    ours = runtime({"numNodes": 3, "jax": {}}, replicated("fetch"), replicated("node", env=env))
    patch = replicated("node", volumeMounts=[{"name": "d", "mountPath": "/data"}], image=None, command=None)
    volume = {"name": "d", "persistentVolumeClaim": {"claimName": "datasets"}}
    patch["template"]["spec"]["template"]["spec"]["volumes"] = [volume]
    patches = [{"manager": "me", "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [patch]}}}}]
    trainer = {"command": ["run"], "env": [{"name": "LR", "value": "2"}]}

    result = imported(ours, train_job("ours", trainer, runtimePatches=patches), pool="nvidia")
    assert (result.spec["kind"], result.spec["env"]) == ("jax", {"KEPT": "1", "LR": "2"})
    assert [task(result)[name] for name in ("image", "command", "instances")] == ["train:1", "run", 3]
    assert task(result)["mounts"] == [{"storage": "disk", "path": "/data"}]
    assert unmentioned(result, "“fetch” was left out", "not created", "taken for") == [
        "not created",
        "taken for",
    ]


def test_a_train_job_says_what_only_its_runtime_knows(imported):
    trainer = {"command": ["torchrun", "a.py"], "numProcPerNode": 3}
    result = imported(train_job("team", trainer, initializer={"model": {"storageUri": "hf://a/b"}}))
    assert "image" not in task(result)
    assert result.spec["env"] == {"PET_NPROC_PER_NODE": "3"}
    assert not unmentioned(
        result, "“team” is not in this file", "taken for pytorch", "initializer was left out"
    )


def test_an_mpi_launcher_that_is_no_node_comes_on_top(imported):
    ours = runtime({"mpi": {"numProcPerNode": 2}}, replicated("node"))
    spec = imported(train_job("ours"), ours).spec
    assert (spec["tasks"][0]["instances"], spec["slots"], spec["launcher_slots"]) == (3, 2, 0)


def test_a_runtime_environment_becomes_variables_and_a_submission(imported):
    environment = """
      env_vars: {NOTE: a$$b, HF_TOKEN: hunter2, RAY_ADDRESS: old}
      pip: {packages: ["it's==1.10"], pip_check: false}
    """
    result = imported(ray_job({"replicas": 1}, runtimeEnvYAML=environment, backoffLimit=2))
    assert (result.spec["env"], list(result.spec["secret_env"])) == ({"NOTE": "a$$b"}, ["HF_TOKEN"])
    *submit, written, dashes, python, script = shlex.split(task(result)["command"])
    assert " ".join([*submit, dashes, python, script]) == "ray job submit --runtime-env-json -- python a.py"
    assert json.loads(written) == {"pip": {"packages": ["it's==1.10"], "pip_check": False}}
    assert result.spec["retries"]["limit"] == 2


def test_a_groups_command_and_options_prepare_its_role(imported):
    parameters = {"num-cpus": "0", "port": "1", "no-monitor": "true", "resources": '"{\\"a\\": 1}"'}
    head = {"rayStartParams": parameters, "template": template(command=["echo", "first"])}
    own_start = template(command=["sh", "-c", "ray start --block"])
    result = imported(ray_job({"replicas": 1, "template": own_start}, head=head))
    assert task(result)["command"] == "python a.py"
    assert list(task(result)["roles"]) == ["head"]
    command = task(result)["roles"]["head"]["command"] + "\nprintenv RAY_START_OPTIONS"
    printed = subprocess.check_output(["sh", "-c", command], text=True)
    assert shlex.split(printed) == ["first", "--num-cpus=0", "--no-monitor", '--resources={"a": 1}']
    assert not unmentioned(result, "port was left out", "starts Ray itself")


def test_a_job_set_keeps_each_pods_index_and_its_policies(imported):
    command = ["sh", "-c", "echo $JOB_COMPLETION_INDEX # sft-driver-0-0.sft"]
    after = [{"name": "fetch", "status": "Complete"}]
    jobs = (
        replicated("fetch"),
        replicated("w", 2, 2, command=command),
        replicated("driver", 1, 1, after, command=command),
    )
    policy = {"operator": "All", "targetReplicatedJobs": ["driver"]}
    result = imported(job_set(*jobs, successPolicy=policy, failurePolicy={"maxRestarts": 3}))
    assert (result.spec["success_policy"], result.spec["retries"]["limit"]) == ("leader", 3)
    script = f"for TRAINSHED_RANK in 0 1 2 3 4; do\n{task(result)['command']}\ndone"
    assert subprocess.check_output(["sh", "-c", script], text=True).split() == list("00101")
    assert not unmentioned(result, "“fetch” was left out", "no host sft-driver-0-0.sft")


def test_variables_in_a_traced_script_are_no_placeholders(imported):
    result = imported(job_set(replicated("a", 2, command=["bash", "-xc", "run $MASTER_ADDR"])))
    assert unmentioned(result, "placeholder")


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (train_job("xgboost-distributed"), "no kind of job for xgboost"),
        (manifest("TrainJob", trainer=TRAINER), "no spec.runtimeRef"),
        (ray_job(clusterSelector={"ray.io/cluster": "a"}), "a cluster that exists already"),
        (ray_job(rayClusterSpec=None), "no spec.rayClusterSpec.headGroupSpec"),
        (ray_job(runtimeEnvYAML="pip: [a"), "runtimeEnvYAML cannot be read"),
        (ray_job(runtimeEnvYAML="- a"), "runtimeEnvYAML should hold"),
        (job_set(), "no spec.replicatedJobs"),
    ],
)
def test_what_cannot_be_imported_is_refused_with_its_cause(imported, document, cause):
    with pytest.raises(Invalid, match=cause):
        imported(document)
