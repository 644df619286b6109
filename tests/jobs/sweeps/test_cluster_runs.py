"""Sweeps and chains in real pods."""

from contextlib import closing
from urllib.parse import urlsplit

import pytest

from tests.jobs.files.git_server import GitServer
from trainshed import Client

ARRAY = """#!/bin/bash
#SBATCH --array=3,5%1
#SBATCH --output=/tmp/out-%a.txt
srun echo "task $SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT in" /tmp/out-*
"""


@pytest.fixture
def client(console):
    with Client(console.url, console.token) as client:
        yield client


def spec(pool, command, kind="single", **task):
    task = {"pool": pool, "image": "lab/hpc:1", "command": command, **task}
    return {"name": "many", "kind": kind, "workspace": "default", "tasks": [task]}


def test_distributed_trials_run_one_commit_and_the_next_job_reads_their_output(
    console, client, pool_a, cluster_a, node_disk, s3, tmp_path, eventually
):
    console.post(f"pools/{pool_a}/storage/", {"name": "disk", "type": "host", "path": node_disk.host_path})
    console.api.patch(f"pools/{pool_a}/", json={"tools_image": "lab/tools:1"}).raise_for_status()
    train = 'echo "step=1 loss=$LR"; echo "$LR $(git rev-parse HEAD)" >"$OUTPUT_DIR/$RANK"'
    with closing(GitServer(tmp_path, urlsplit(s3.endpoint).hostname)) as git:
        commit = git.commit("public", {"train.sh": train})
        git.keep_moving("public")
        code = {"source": "git", "address": f"{git.url}/public", "ref": "main"}
        training = spec(pool_a, "sh train.sh", "pytorch", instances=2, code=code, output={"storage": "disk"})
        sweep = client.sweep(training, {"LR": [0.2, 0.1]})
        trials = [each.job for each in client.trials(sweep)]
        reading = spec(pool_a, 'cat "$INPUT_DIR"/* "$INPUT_DIR_2"/*; ! touch "$INPUT_DIR/0" 2>/dev/null')
        after = client.submit(reading | {"after": trials})
        console.wait(after.id, "succeeded")
    assert console.final_logs(after.id).splitlines() == [f"{lr} {commit}" for lr in (0.2, 0.2, 0.1, 0.1)]
    assert client.wait_for_sweep(sweep).best.parameters == {"LR": 0.1}
    eventually(lambda: cluster_a.leftovers() == [])


@pytest.mark.slow
def test_a_slurm_array_runs_each_index(console, client, pool_a):
    imported = console.post("jobs/import/", {"text": ARRAY, "pool": pool_a, "workspace": "default"})
    imported["spec"]["tasks"][0]["image"] = "lab/hpc:1"
    sweep = client.wait_for_sweep(client.sweep(imported["spec"], **imported["sweep"]))
    logs = [console.final_logs(each.job) for each in client.trials(sweep)]
    assert logs == [f"task {index} of 2 in /tmp/out-{index}.txt\n" for index in (3, 5)]
