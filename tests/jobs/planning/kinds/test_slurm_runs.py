import re

import pytest

from tests.harness.waiting import eventually
from tests.jobs.planning.kinds.runs import SIZE, example, instances_of, job, output_of

FOREIGN_SCRIPT = """#!/bin/bash
#SBATCH --job-name=mnist_cnn_tb   \t\t\t# 作业名
#SBATCH --output=/mnt/test/logs/%x_%j.out  \t\t# 标准输出与错误输出的文件名
#SBATCH --error=/scratch/ada/%u-%4j.err
#SBATCH -p h100 -A physics --qos=high --constraint=nvlink --reservation=spring
#SBATCH --nodes=16 --gres=gpu:a100:8 --mem=900G --cpus-per-task=4096
#SBATCH --ntasks-per-node=2
#SBATCH --mail-type=END --made-up-option=1

echo "job $SLURM_JOB_NAME as $(id -u):$(id -g) in $(id -G), key ${TRAINSHED_JOB_KEY:-hidden}"
touch ~/mine "$OUTPUT_DIR/model" && echo may write
head -n 2 /usr/config/user_script
srun sh -c 'echo "task $SLURM_PROCID in $KUBERNETES_POD_NAME as $(id -u) has $CUDA_VISIBLE_DEVICES"'
srun --gpus-per-task=1 sh -c 'echo "bound $SLURM_PROCID to $CUDA_VISIBLE_DEVICES"'
echo trouble in ~/*.err >&2
exit 7
"""
# Slurm signals children first, so a shell that ended with its child could be gone before its own turn.
UNTIL_SIGNALLED = "while :; do sleep 1 & wait; done"


def test_a_script_from_another_cluster_runs_on_two_workers_of_an_image_without_slurm(
    console, new_cluster, new_pool, node_disk
):
    cluster = new_cluster()
    pool = new_pool(cluster, profile="ppu")
    console.post(f"pools/{pool}/storage/", {"name": "disk", "type": "host", "path": node_disk.host_path})
    task = {
        "resources": SIZE | {"accelerators": 2},
        "run_as_user": 54321,
        "groups": [4000],
        "mounts": [{"storage": "disk", "path": "/mnt/test"}],
        "output": {"storage": "disk"},
    }
    job_id = console.submit(job("slurm", pool, FOREIGN_SCRIPT, task))

    output = output_of(console, job_id, "failed")
    assert re.search(
        r"job mnist_cnn_tb as 54321:54321 in (54321 4000|4000 54321), key hidden\nmay write\n", output
    )
    tasks = sorted(re.findall(r"task (\d) in \S+-(worker-\d) as 54321 has 0,1", output))
    assert tasks == [("0", "worker-0"), ("1", "worker-0"), ("2", "worker-1"), ("3", "worker-1")]
    assert sorted(re.findall(r"bound (\d) to (\S+)", output)) == [
        ("0", "0"),
        ("1", "1"),
        ("2", "0"),
        ("3", "1"),
    ]
    assert "#!/bin/bash\n#SBATCH --job-name=mnist_cnn_tb" in output
    assert "trouble in /run/trainshed/slurm/home/user54321-0001.err\n" in output
    assert "error" not in output

    saved = node_disk.path / "logs/mnist_cnn_tb_1.out"
    assert saved.stat().st_uid == 54321
    assert set(saved.read_text().splitlines()) <= set(output.splitlines())
    assert "may write" in saved.read_text()
    failed = [each for each in instances_of(console, job_id) if each["state"] == "failed"]
    assert [(each["name"][-8:], each["exit_code"]) for each in failed] == [("worker-0", 7)]
    eventually(lambda: cluster.leftovers(job_id) == [])


@pytest.mark.slow
def test_two_clusters_run_side_by_side_on_a_host_network_that_shows_no_cgroups(console, pool_with):
    hidden = {"name": "no-cgroups", "mountPath": "/sys/fs/cgroup"}
    patch = {"volumes": [{"name": "no-cgroups", "emptyDir": {}}], "containers": [{"volumeMounts": [hidden]}]}
    _, pool = pool_with(host_network=True, pod_patch={"spec": patch})
    jobs = [
        console.submit(example("slurm-srun", pool, image="lab/busybox:1", instances=3)),
        console.submit(example("slurm-srun", pool, image="lab/hpc:1", instances=3, run_as_user=0)),
    ]
    for job_id in jobs:
        tasks = re.findall(r"Task (\d) runs on \S+-worker-(\d) with 0 GPUs", output_of(console, job_id))
        assert sorted(tasks) == [("0", "0"), ("1", "1"), ("2", "2")]


def test_a_stop_gives_the_script_and_its_tasks_time_to_save_and_a_signal_is_reported(console, pool_a):
    save = "sleep 2; echo saved ${SLURM_STEP_ID:-alone}; exit"
    saver = f"bash -c 'trap \"{save}\" TERM; echo up; {UNTIL_SIGNALLED}'"
    stopped = console.submit(job("slurm", pool_a, f"#!/bin/bash\n{saver} &\nsrun {saver}\necho went on"))
    preparing = {"instances": 1, "roles": {"worker": {"command": "echo prepared by $(id -u) >/tmp/note"}}}
    killed = console.submit(job("slurm", pool_a, "#!/bin/sh\ncat /tmp/note\nkill -KILL $$", preparing))

    eventually(lambda: console.logs(stopped).count("up\n") == 3)
    console.post(f"jobs/{stopped}/stop/")
    output = output_of(console, stopped, "stopped")
    assert sorted(re.findall(r"saved (\w+)", output)) == ["0", "0", "alone"], output
    assert "went on" not in output
    assert "prepared by 1000" in output_of(console, killed, "failed")
    assert "SIGKILL" in console.job(killed)["reason"]


def test_a_program_may_finish_saving_when_slurm_ends_the_script_before_the_instance_is_stopped(
    console, pool_a
):
    saver = f"bash -c 'trap \"sleep 4; echo saved; exit\" TERM; scancel $SLURM_JOB_ID; {UNTIL_SIGNALLED}'"
    job_id = console.submit(job("slurm", pool_a, f"#!/bin/bash\n{saver} &\nwait", {"instances": 1}))

    assert "saved\n" in output_of(console, job_id, "failed")


def test_a_stop_leaves_a_tasks_helpers_and_filters_running_while_it_saves(console, pool_a):
    script = """#!/bin/bash
program='
import signal, subprocess, time
heard = []
signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
helper = subprocess.Popen(["sleep", "600"])
print("up")
while not heard:
    time.sleep(0.1)
time.sleep(15)
print("saved" if helper.poll() is None else "lost")
'
srun sh -c 'python3 -c "$0" | cat' "$program" | tee /tmp/log
echo went on
"""
    job_id = console.submit(job("slurm", pool_a, script, {"image": "lab/hpc:1"}, stop_grace_seconds=600))
    eventually(lambda: console.logs(job_id).count("up\n") == 2)
    console.post(f"jobs/{job_id}/stop/")

    lines = output_of(console, job_id, "stopped").splitlines()
    assert [line for line in lines if not line.startswith("srun: ")] == ["up", "up", "saved", "saved"]


@pytest.mark.slow
def test_an_imported_script_has_its_container_as_the_image_and_a_scratch_folder(console, pool_a):
    text = """#!/bin/bash
#SBATCH --nodes=2 --mem=256M
srun --container-image=docker://lab/busybox:1 sh -c 'echo "kept $SLURM_PROCID" >$SLURM_TMPDIR/a'
srun sh -c 'cat $SLURM_TMPDIR/a'
"""
    spec = console.post("jobs/import/", {"text": text, "pool": pool_a})["spec"]
    log = output_of(console, console.submit(spec))
    assert sorted(line for line in log.splitlines() if line.startswith("kept")) == ["kept 0", "kept 1"]
