"""Each format, checked by the instances that its spec plans."""

import re

import pytest

from jobs.planning.findings import Invalid
from jobs.submission.preflight import draft
from tests.jobs.submission.importers.files import cards, manifest, replicas, task, template, unmentioned

ASCEND = "mindxdl.gitee.com/v1"
NPUS = cards(8, "huawei.com/Ascend910")
SSHD = ["/usr/sbin/sshd", "-De"]
MPIRUN = ["sh", "-c", "cd /work\nmpirun train"]


def planned(member, spec):
    drafted = draft(member, spec)
    assert not drafted.errors
    return " ".join(f"{each.role}:{each.size.accelerators}" for each in drafted.plan.instances)


@pytest.mark.parametrize(
    ("document", "kind", "instances"),
    [
        (manifest("Job", "batch/v1", template=template()), "single", "main:0"),
        (
            manifest("Job", "batch/v1", parallelism=9, completions=2, template=template()),
            "pytorch",
            "master:0 worker:0",
        ),
        (
            manifest(
                "PyTorchJob",
                pytorchReplicaSpecs={
                    "Worker": replicas("2", resources=cards(8)),
                    "Master": replicas(1, resources=cards(1)),
                },
            ),
            "pytorch",
            "master:1 worker:8 worker:8",
        ),
        (
            manifest("PyTorchJob", pytorchReplicaSpecs={"master": replicas(1), "Worker": replicas(0)}),
            "pytorch",
            "master:0",
        ),
        (
            manifest(
                "TFJob",
                tfReplicaSpecs={
                    "PS": replicas(2),
                    "Worker": replicas(2, resources=cards(1)),
                    "Evaluator": replicas(1),
                },
            ),
            "tensorflow",
            "chief:1 worker:1 ps:0 ps:0",
        ),
        (
            manifest(
                "MPIJob",
                "kubeflow.org/v2beta1",
                mpiReplicaSpecs={
                    "Launcher": replicas(1, command=MPIRUN),
                    "Worker": replicas(2, command=SSHD, resources=cards(8)),
                },
            ),
            "mpi",
            "launcher:0 worker:8 worker:8",
        ),
        (
            manifest(
                "AscendJob",
                ASCEND,
                {"framework": "mindspore"},
                replicaSpecs={"Scheduler": replicas(1), "Worker": replicas(2, resources=NPUS)},
            ),
            "mindspore",
            "scheduler:0 worker:8 worker:8",
        ),
        (
            manifest("AscendJob", ASCEND, replicaSpecs={"Chief": replicas(1, resources=NPUS)}),
            "tensorflow",
            "chief:8",
        ),
        (
            manifest(
                "Job",
                "batch.volcano.sh/v1alpha1",
                tasks=[replicas(1, command=MPIRUN), replicas(2, command=SSHD)],
            ),
            "mpi",
            "launcher:0 worker:0 worker:0",
        ),
        (manifest("Job", "batch.volcano.sh/v1alpha1", tasks=[replicas(2)]), "pytorch", "master:0 worker:0"),
    ],
)
def test_a_manifest_keeps_its_roles_counts_and_cards(imported, member, document, kind, instances):
    spec = imported(document).spec
    assert (spec["kind"], planned(member, spec)) == (kind, instances)
    assert "sshd" not in str(spec)


def test_a_pytorchjob_that_reads_rank_from_the_operator_still_finds_it(imported):
    def command(*words, **settings):
        roles = {"Master": replicas(1, command=list(words))}
        return task(imported(manifest("PyTorchJob", pytorchReplicaSpecs=roles, **settings)))["command"]

    assert command("python", "a.py") == "python a.py"
    assert command("torchrun", "--node_rank=$(RANK)") == 'torchrun --node_rank="${RANK}"'
    assert command("torchrun", "a.py") == "torchrun a.py"
    assert "WORLD_SIZE=$((NNODES * 4))" in command("python", "a.py", nprocPerNode="4")


def test_a_run_policy_becomes_the_jobs_settings_and_differing_roles_are_noted(imported):
    policy = {
        "backoffLimit": 3,
        "activeDeadlineSeconds": 60,
        "schedulingPolicy": {"minAvailable": 2, "queue": "a"},
    }
    roles = {
        "Master": replicas(1, image="old:1", env=[{"name": "ONLY", "value": "x"}]),
        "Worker": replicas(2),
    }
    result = imported(manifest("PyTorchJob", runPolicy=policy, pytorchReplicaSpecs=roles))
    settings = {"retries": {"limit": 3, "on_user_error": True}, "time_limit_seconds": 60}
    assert result.spec.items() >= settings.items()
    assert not unmentioned(
        result, "queue was left out", "minAvailable was", "differ in image", "now all do: ONLY"
    )


def test_a_variable_that_differs_by_role_keeps_each_roles_value(imported):
    roles = {
        role: replicas(1, env=[{"name": "PART", "value": f"{role} part"}]) for role in ("Master", "Worker")
    }
    result = imported(manifest("PyTorchJob", pytorchReplicaSpecs=roles))
    assert result.spec["env"] == {"PART": "Worker part"}
    assert task(result)["roles"] == {"master": {"command": "export PART='Master part'\ntorchrun train.py"}}


def test_an_sbatch_script_stays_whole_and_fills_in_the_size(imported):
    script = (
        "#!/bin/bash\n#SBATCH -J 'my run'\n#SBATCH --ntasks=8 --ntasks-per-node=4 -c 6\n"
        "#SBATCH --gpus-per-task=a100:2\n#SBATCH --mem-per-gpu=16G\n#SBATCH -t 1-12:00 -p debug\n"
        "module load cuda\n#SBATCH --nodes=9\nsrun python train.py"
    )
    result = imported("\ufeff" + script.replace("\n", "\r\n"))
    assert (result.spec["name"], result.spec["kind"], result.spec["time_limit_seconds"]) == (
        "my run",
        "slurm",
        129600,
    )
    resources = {"cpu": "24", "memory": "128Gi", "accelerators": 8}
    assert (
        task(result).items()
        >= {"pool": "nvidia", "instances": 2, "resources": resources, "command": script}.items()
    )
    assert not unmentioned(
        result, "Line 4: Of --gpus-per-task", "Line 6: --partition", "Line 7", "Line 8: sbatch reads no"
    )
    assert task(imported("#SBATCH -N 2\nsrun x"))["command"].startswith("#!/bin/bash\n#SBATCH")
    with pytest.raises(Invalid, match="Line 2: --hetjob asks for several jobs"):
        imported("#!/bin/bash\n#SBATCH hetjob\nsrun x")


def test_every_public_sample_imports_and_needs_only_its_blanks_filled(imported, member, shared_dir):
    samples = sorted((shared_dir / "samples").iterdir())
    assert len(samples) >= 30
    for sample in samples:
        spec = imported(sample.read_text()).spec
        spec["tasks"][0] = {"image": "train:1", "command": "true"} | spec["tasks"][0]
        assert draft(member, spec).errors == [], sample.name


def test_the_ppu_manifests_of_the_reference_import(imported, member, shared_dir):
    [reference] = (shared_dir / "reference").glob("002_*")
    pod, job = re.findall(
        r"(?ms)^ *apiVersion: [\"kv]\S+\n *kind:.*?(?=^ *[\u4e00-\u9fff]|\Z)", reference.read_text()
    )
    first, second = imported(pod), imported(job)
    assert planned(member, first.spec) == "main:16"
    assert [(mount["storage"], mount["sub_path"]) for mount in task(first)["mounts"]] == [
        ("disk", "shared/public/model_configs/ssd"),
        ("disk", "shared/public/dataset/coco"),
    ]
    assert not unmentioned(first, "<YOUR_PVC>", "imagePullSecrets")
    assert (task(second)["pool"], planned(member, second.spec)) == ("ppu-roce", "master:16 worker:16")


@pytest.mark.parametrize(
    ("least", "roles", "expected"),
    [(2, ["Worker"], 2), (3, ["Worker"], None), (2, ["Master", "Worker"], None)],
)
def test_an_elastic_policy_gives_the_fewest_instances(imported, member, least, roles, expected):
    policy = {"minReplicas": least, "maxReplicas": 64, "rdzvBackend": "c10d"}
    specs = {role: replicas(3 if role == "Worker" else 1) for role in roles}
    result = imported(manifest("PyTorchJob", elasticPolicy=policy, pytorchReplicaSpecs=specs))
    assert (result.spec.get("min_instances"), draft(member, result.spec).errors) == (expected, [])
    assert not unmentioned(result, "with 2 to 3 instances" if expected else "elasticPolicy was left out")
