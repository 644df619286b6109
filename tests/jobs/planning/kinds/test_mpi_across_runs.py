"""Real Open MPI, with the launcher and a worker in cluster a, and a worker in cluster b."""

import re

import pytest

from tests.harness.waiting import eventually
from tests.jobs.planning.kinds.runs import across, example, instances_of, job, output_of
from tests.jobs.planning.kinds.test_mpi_runs import ALL_REDUCE, CLASSIC_LINE, all_three_summed, reports

IMAGES = ["lab/hpc:1", "lab/mpi5:1"]
SAVES_UNEVENLY = """cat >/tmp/train.py <<'END'
import signal, time
from mpi4py import MPI
rank, heard = MPI.COMM_WORLD.rank, []
signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
print("up\\n", end="")
while not heard:
    time.sleep(0.1)
time.sleep(4 * rank)
print(f"saved {rank}\\n", end="")
END
mpirun --bind-to none python3 -c "$(cat /tmp/train.py)"
"""


def test_ranks_in_two_clusters_sum_and_leave_nothing(console, pool_a, federation, assert_nothing_left):
    job_id = console.submit(across(job("mpi", pool_a, CLASSIC_LINE + ALL_REDUCE), federation))
    assert reports(output_of(console, job_id)) == all_three_summed(1000)
    assert [each["pool"] for each in instances_of(console, job_id)] == [
        pool_a,
        pool_a,
        federation["pools"][1],
    ]
    assert_nothing_left(job_id)


@pytest.mark.slow
@pytest.mark.parametrize("image", IMAGES)
def test_the_example_trains(console, pool_a, federation, image):
    spec = example("mpi-allreduce", pool_a, image=image, instances=2, run_as_user=0)
    output = output_of(console, console.submit(across(spec, federation, instances=2)))
    assert "all-reduce of 1..4 gives 10" in output
    assert "y = 3.00x + 1.00" in output


@pytest.mark.slow
@pytest.mark.parametrize("image", IMAGES)
def test_on_the_nodes_network_two_workers_share_a_node(console, pool_a, host_federation, image):
    command = f"{CLASSIC_LINE}-mca btl_tcp_if_include $TRAINSHED_SUBNET {ALL_REDUCE}"
    spec = job("mpi", pool_a, command, {"image": image, "instances": 1})
    job_id = console.submit(across(spec, host_federation, instances=2))
    assert reports(output_of(console, job_id)) == all_three_summed(1000)


@pytest.mark.slow
def test_each_task_prepares_its_workers_and_rank_0_may_be_one_of_them(console, pool_a, federation):
    def preparing(note):
        return {"roles": {"worker": {"command": f"sleep 3; echo {note} >/tmp/note"}}}

    rank = 'echo "rank $OMPI_COMM_WORLD_RANK has `cat /tmp/note`, $OWN and $MASTER_ADDR at `hostname -i`"'
    spec = job("mpi", pool_a, f"mpirun --bind-to none sh -c '{rank}'", preparing("east"), launcher_slots=0)
    spec = across(spec | {"env": {"OWN": "shared"}}, federation, env={"OWN": "its own"}, **preparing("west"))
    first, second = sorted(re.findall(r"(rank \d has .*) at (.*)", output_of(console, console.submit(spec))))
    assert first[0] == f"rank 0 has east, shared and {first[1]}"
    assert second[0] == f"rank 1 has west, its own and {first[1]}"


@pytest.mark.slow
def test_the_agent_needs_nothing_of_the_image_and_obeys_only_the_jobs_key(console, pool_a, federation):
    command = """worker=$(sed -n '$s/ .*//p' /etc/mpi/hostfile)
/etc/mpi/kubexec.sh $worker 'echo "entered $KUBERNETES_POD_NAME"; exit 7'; echo "code $?"
TRAINSHED_JOB_KEY=another /etc/mpi/kubexec.sh $worker echo intruded; echo "code $?"
ls /var/run/secrets/kubernetes.io || echo no token
echo "the key is $TRAINSHED_JOB_KEY."
"""
    spec = job("mpi", pool_a, command, {"image": "lab/busybox:1", "instances": 1})
    output = output_of(console, console.submit(across(spec, federation)))
    assert re.search(r"entered \S+-worker-0\ncode 7\n.*does not accept this job's key\ncode 255\n", output)
    assert "no token" in output
    assert "intruded" not in output
    assert "the key is " in output
    assert not re.search("[0-9a-f]{64}", output)


@pytest.mark.slow
@pytest.mark.parametrize("image", IMAGES)
def test_a_stop_lets_the_slowest_rank_save(console, pool_a, federation, assert_nothing_left, image):
    spec = job("mpi", pool_a, SAVES_UNEVENLY, {"image": image}, stop_grace_seconds=600)
    job_id = console.submit(across(spec, federation))
    eventually(lambda: console.logs(job_id).count("up\n") == 3, timeout=300)
    console.post(f"jobs/{job_id}/stop/")
    output = output_of(console, job_id, "stopped")
    assert sorted(re.findall(r"saved (\d)", output)) == ["0", "1", "2"], output
    assert_nothing_left(job_id)


@pytest.mark.slow
@pytest.mark.parametrize("image", IMAGES)
def test_a_rank_that_fails_in_b_fails_the_job(console, pool_a, federation, assert_nothing_left, image):
    program = "from mpi4py import MPI; w = MPI.COMM_WORLD; w.barrier(); 1 / (w.rank - 2); w.barrier()"
    command = f"mpirun --bind-to none python3 -m mpi4py -c '{program}'"
    job_id = console.submit(across(job("mpi", pool_a, command, {"image": image}), federation))
    console.wait(job_id, "failed")
    eventually(lambda: "ZeroDivisionError" in console.job(job_id)["reason"])
    assert_nothing_left(job_id)


@pytest.mark.slow
def test_a_lost_worker_in_b_is_named(console, pool_a, cluster_b, federation, assert_nothing_left):
    spec = job("mpi", pool_a, "mpirun --bind-to none sh -c 'echo up; sleep 600'")
    job_id = console.submit(across(spec, federation))
    eventually(lambda: console.logs(job_id).count("up\n") == 3, timeout=300)
    worker = instances_of(console, job_id)[2]["name"]
    cluster_b.kubectl("delete", "pod", worker, "--wait=false")
    console.wait(job_id, "failed")
    assert_nothing_left(job_id)
    assert worker in console.job(job_id)["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("image", IMAGES)
def test_a_worker_that_mpirun_cannot_start_in_is_explained(console, pool_a, federation, image):
    def submit(command, **second):
        spec = job("mpi", pool_a, command, {"image": image, "instances": 1})
        return console.submit(across(spec, federation, **second))

    jobs = {
        "could not start Open MPI in a Worker: .*ted: not found": submit(
            "mpirun true", image="lab/busybox:1"
        ),
        "could not reach a Worker: .*-worker-0 at": submit("TRAINSHED_JOB_KEY=another mpirun true"),
    }
    for reason, job_id in jobs.items():
        console.wait(job_id, "failed")
        eventually(lambda reason=reason, job_id=job_id: re.search(reason, console.job(job_id)["reason"]))
