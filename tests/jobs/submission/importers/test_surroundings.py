"""What a command had from its old cluster is provided, or named."""

import pytest

from jobs.submission.preflight import check, draft
from tests.jobs.submission.importers.files import cards, manifest, pod, replicas, task, unmentioned
from tests.pools.factories import make_node, make_pool


def script(*lines):
    return "\n".join(["#!/bin/bash", "#SBATCH --nodes=2", *lines])


def mpi_job(command="mpirun train", launcher=None, worker=None, **spec):
    roles = {
        "Launcher": replicas(1, command=["sh", "-c", command], resources=launcher or {}),
        "Worker": replicas(2, command=["/usr/sbin/sshd", "-De"], resources=worker or {}),
    }
    return manifest("MPIJob", "kubeflow.org/v2beta1", mpiReplicaSpecs=roles, **spec)


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (mpi_job(worker=cards(1)), ["worker-0 slots=1", "worker-1 slots=1"]),
        (mpi_job(slotsPerWorker=4), ["worker-0 slots=4", "worker-1 slots=4"]),
        (mpi_job(runLauncherAsWorker=True), ["launcher slots=1", "worker-0 slots=1", "worker-1 slots=1"]),
        (
            mpi_job(launcher=cards(1), worker=cards(1)),
            ["launcher slots=1", "worker-0 slots=1", "worker-1 slots=1"],
        ),
    ],
)
def test_ranks_run_where_the_operator_would_have_put_them(imported, member, job, expected):
    plan = draft(member, imported(job).spec).plan
    assert plan.files[0].text.replace(f"{plan.name}-", "").splitlines() == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["#SBATCH --exclusive"], 4),
        (["#SBATCH --exclusive", "#SBATCH --gres=gpu:2"], 2),
        (["#SBATCH --exclusive=user"], 0),
    ],
)
def test_exclusive_means_the_cards_of_a_whole_node(imported, member, lines, expected):
    make_pool("quads", list(member.workspaces.all()), [make_node("n1", cards=4)])
    result = imported(script(*lines, "srun torchrun train.py"), pool="quads")
    assert task(result).get("resources", {}).get("accelerators", 0) == expected
    assert expected or unmentioned(result, "does not say how many") == []


def test_exclusive_chooses_a_pool_with_cards_and_falls_back_on_the_scripts_own_count(imported):
    result = imported(script("#SBATCH --exclusive", "srun torchrun --nproc_per_node=8 train.py"))
    assert (task(result)["pool"], task(result)["resources"]) == ("nvidia", {"accelerators": 8})


@pytest.mark.parametrize(
    ("lines", "image", "rest"),
    [
        (
            ["srun --container-image=nvcr.io#nvidia/pytorch:24.01-py3 -l go"],
            "nvcr.io/nvidia/pytorch:24.01-py3",
            "srun -l go",
        ),
        (
            ['srun -N 2 --container-image "docker://a:1" \\', "  --no-container-mount-home go"],
            "a:1",
            "srun -N 2 \\ go",
        ),
        (
            ["I=a:1", 'srun --container-image="$I" --container-workdir=/w go'],
            "a:1",
            "I=a:1 srun --chdir=/w go",
        ),
        ([': "${I:=a:1}"', "A=(", "--container-image $I", ")"], "a:1", ': "${I:=a:1}" A=( )'),
        (['O="-l --container-image=${I:-a:1}"', "srun $O go"], "a:1", 'O="-l " srun $O go'),
        (['A=("--container-image=a:1" "--container-name" "n" -l)'], "a:1", "A=( -l)"),
        (["#SBATCH --container-image=r.io#a:1", "go"], "r.io/a:1", "#SBATCH go"),
        (["srun --container-image ./a.sqsh go"], None, "srun go"),
        (["srun -l go --container-image=a:1"], None, "srun -l go --container-image=a:1"),
        (["# srun --container-image=a:1 go"], None, "# srun --container-image=a:1 go"),
    ],
)
def test_sruns_container_becomes_the_jobs_image(imported, lines, image, rest):
    result = task(imported(script(*lines)))
    assert result.get("image") == image
    assert " ".join(result["command"].split()[3:]) == rest


def test_a_typed_script_with_a_container_option_is_refused(imported, member):
    spec = imported(script("srun go"), pool="nvidia").spec
    spec["tasks"][0] |= {"image": "a:1", "command": script("srun -n 2 --container-image=a:1 go")}
    (found,) = check(member, spec).errors
    assert "Line 3: srun has no --container-image" in found.message


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("cp a $SCRATCH/b", "$SCRATCH"),
        ("srun bash -c 'echo $SLURM_ARRAY_TASK_ID'", "$SLURM_ARRAY_TASK_ID"),
        ("go --data=/network/datasets/a", "/network"),
        ("cd a && source env.sh", "modules or files"),
        ("srun singularity exec a.sif go", "singularity"),
        ("ssh $(hostname) go", "SSH"),
        ("srun --mpi=pmix_v3 go", "PMIx"),
        ("srun --container-image=/a/b.sqsh go", "/a/b.sqsh"),
        ("srun --container-mounts=/fsx:/in go", "/fsx:/in"),
        ("echo 'open", "not known"),
    ],
)
def test_what_a_script_lacks_here_is_named(imported, line, named):
    assert unmentioned(imported(script(line)), named) == []


def test_what_is_provided_or_set_by_the_script_draws_no_note(imported):
    lines = [
        "for f in a b; do read -r x y <$f; echo $x $y ${Z:-1} $1 $? $HOME; done # $OLD /old",
        "A=1; srun cp $A $SLURM_TMPDIR/$SLURM_JOB_ID/a 2>/dev/null; curl http://h/a",
    ]
    assert imported(script(*lines)).notes == imported(script("true")).notes


def test_what_a_manifest_lacks_here_is_named(imported):
    command = (
        "horovodrun --host-discovery-script /etc/mpi/discover_hosts.sh go $VC_TASK_INDEX /etc/volcano/a.host"
    )
    result = imported(mpi_job(command))
    assert unmentioned(result, "horovodrun", "$VC_TASK_INDEX", "/etc/volcano/a.host") == []
    own = pod(command=["sh", "-c", "go $A $B"], env=[{"name": "A", "value": "1"}])
    assert unmentioned(imported(own), "$A", "$B") == ["$A"]
