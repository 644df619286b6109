import re

import pytest
import yaml

from tests.harness.waiting import eventually
from tests.jobs.planning.kinds.runs import example, instances_of, job, output_of

# The line that users of Open MPI 4 platforms bring with them.
CLASSIC_LINE = """mpirun --allow-run-as-root \\
-bind-to none -map-by slot \\
-mca pml ob1 -mca btl ^openib \\
-mca plm_rsh_num_concurrent 300 \\
-mca routed_radix 600 \\
-mca plm_rsh_no_tree_spawn 1 \\
-x NCCL_DEBUG=INFO \\
-np 3 \\
"""
ALL_REDUCE = (
    'python3 -c "import os; from mpi4py import MPI; w = MPI.COMM_WORLD; '
    "print('rank %d in %s as %d sums %d\\n' % (w.rank, os.environ['KUBERNETES_POD_NAME'], os.getuid(), "
    "w.allreduce(w.rank + 1)), end='')\""
)
THREE = {"instances": 3}


def reports(output):
    return sorted(re.findall(r"rank (\d) in \S+-(launcher|worker-\d) as (\d+) sums (\d+)", output))


def all_three_summed(user):
    return [
        (str(rank), name, str(user), "6") for rank, name in enumerate(["launcher", "worker-0", "worker-1"])
    ]


def test_the_classic_line_all_reduces_as_root_and_as_a_user_and_leaves_nothing(console, pool_a, cluster_a):
    jobs = {
        user: console.submit(job("mpi", pool_a, CLASSIC_LINE + ALL_REDUCE, THREE | {"run_as_user": user}))
        for user in (0, 1000)
    }
    for user, job_id in jobs.items():
        assert reports(output_of(console, job_id)) == all_three_summed(user)
        eventually(lambda job_id=job_id: cluster_a.leftovers(job_id) == [])


@pytest.mark.slow
def test_the_example_trains_under_open_mpi_5(console, pool_a):
    spec = example("mpi-allreduce", pool_a, image="lab/mpi5:1")
    spec["tasks"][0]["command"] = "mpirun --version\n" + spec["tasks"][0]["command"]
    output = output_of(console, console.submit(spec))
    assert "(Open MPI) 5." in output
    assert "all-reduce of 1..3 gives 6" in output
    assert re.search(r"rank 2 of 3 runs in \S+-worker-1", output)
    assert "y = 3.00x + 1.00" in output


def test_mpirun_waits_for_a_worker_that_starts_late_and_may_enter_only_its_own_workers(console, pool_with):
    hold = "case $HOSTNAME in *-worker-1) until [ -e /tmp/go ]; do sleep 0.2; done; esac"
    late = {"name": "late", "image": "lab/busybox:1", "command": ["sh", "-c", hold]}
    cluster, pool = pool_with(pod_patch={"spec": {"initContainers": [late]}})
    preparing = {"roles": {"worker": {"command": "sleep 2; echo prepared >/tmp/note"}}}
    command = (
        f"echo mpirun begins\nmpirun sh -c 'cat /tmp/note 2>/dev/null; true'\n{CLASSIC_LINE}{ALL_REDUCE}"
    )
    job_id = console.submit(job("mpi", pool, command, THREE | preparing))

    eventually(
        lambda: [each["state"] for each in instances_of(console, job_id)] == ["running"] * 2 + ["pending"]
    )
    eventually(lambda: console.job(job_id)["state"] == "starting")
    launcher, worker, late_worker = (each["name"] for each in instances_of(console, job_id))
    assert "mpirun begins" not in cluster.kubectl("logs", launcher)
    account = cluster.get("pod", launcher)["spec"]["serviceAccountName"]

    def may_enter(pod):
        identity = f"--as=system:serviceaccount:{cluster.namespace}:{account}"
        question = ["auth", "can-i", "create", f"pods/{pod}", "--subresource=exec", identity]
        return cluster.kubectl(*question, check=False).strip()

    assert [may_enter(worker), may_enter("another-worker-0")] == ["yes", "no"]
    assert cluster.get("pod", worker)["spec"]["automountServiceAccountToken"] is False

    cluster.kubectl("exec", late_worker, "-c", "late", "--", "touch", "/tmp/go")
    output = output_of(console, job_id)
    assert output.count("prepared") == 2
    assert reports(output) == all_three_summed(1000)


@pytest.mark.slow
def test_both_versions_run_side_by_side_on_a_host_network_with_instances_sharing_nodes(console, pool_with):
    _, pool = pool_with(host_network=True)
    command = CLASSIC_LINE + ALL_REDUCE
    images = ("lab/hpc:1", "lab/mpi5:1")
    for job_id in [console.submit(job("mpi", pool, command, THREE | {"image": image})) for image in images]:
        assert reports(output_of(console, job_id)) == all_three_summed(1000)


def test_a_stop_reaches_every_rank_and_a_failing_rank_fails_the_job(console, pool_a):
    saving = (
        "mpirun bash -c 'trap \"echo saved $OMPI_COMM_WORLD_RANK; exit\" TERM; echo up; sleep 600 & wait'"
    )
    stopped = console.submit(job("mpi", pool_a, saving))
    failed = console.submit(job("mpi", pool_a, "mpirun sh -c 'exit $((OMPI_COMM_WORLD_RANK * 7))'"))
    eventually(lambda: console.logs(stopped).count("up\n") == 2)
    console.post(f"jobs/{stopped}/stop/")
    assert sorted(re.findall(r"saved (\d)", output_of(console, stopped, "stopped"))) == ["0", "1"]
    assert "7" in console.wait(failed, "failed")["reason"]
    assert instances_of(console, failed)[0]["exit_code"] == 7


def test_exported_manifests_end_with_their_launcher(console, pool_a, cluster_a):
    job_id = console.submit(job("mpi", pool_a, "mpirun echo 'a rank'; exit 7"))
    console.post(f"jobs/{job_id}/stop/")
    exported = console.api.get(f"jobs/{job_id}/manifests/").raise_for_status().text
    cluster_a.kubectl("apply", "-f", "-", input=exported)
    pods = [each["metadata"]["name"] for each in yaml.safe_load_all(exported) if each["kind"] == "Pod"]
    eventually(
        lambda: [cluster_a.get("pod", name)["status"]["phase"] for name in pods] == ["Failed", "Succeeded"]
    )
    assert cluster_a.kubectl("logs", pods[0]).count("a rank") == 2
    cluster_a.kubectl("delete", "-f", "-", input=exported)


@pytest.mark.slow
@pytest.mark.parametrize("image", ["lab/hpc:1", "lab/mpi5:1"])
def test_ranks_have_the_whole_grace_time_to_save_however_unevenly_they_end(console, pool_a, image):
    program = """cat >/tmp/train.py <<'END'
import signal, sys, time
from mpi4py import MPI
rank, heard = MPI.COMM_WORLD.rank, []
if seconds := int(sys.argv[1 + rank]):
    signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
print("up\\n", end="")
while not heard:
    time.sleep(0.1)
time.sleep(seconds)
print(f"saved {rank}\\n", end="")
END
"""
    train = 'python3 -c "$0"'
    lines = {
        'mpirun python3 -c "$(cat /tmp/train.py)" 6 1 | tee /tmp/log': ["0", "1"],
        f"""mpirun sh -c '{train} 1 6; echo went on' "$(cat /tmp/train.py)" """: ["0", "1"],
        'mpirun python3 -c "$(cat /tmp/train.py)" 0 6': ["1"],
        'mpirun python3 -c "$(cat /tmp/train.py)" 0 0': [],
    }
    for line, savers in lines.items():
        grace = 25 if len(savers) == 1 else 600  # A lone saver waits in MPI_Finalize until the time is up.
        job_id = console.submit(
            job("mpi", pool_a, program + line, {"image": image}, stop_grace_seconds=grace)
        )
        eventually(lambda job_id=job_id: console.logs(job_id).count("up\n") == 2)
        console.post(f"jobs/{job_id}/stop/")
        output = output_of(console, job_id, "stopped")
        assert sorted(re.findall(r"saved (\d)", output)) == savers, output
        assert "went on" not in output


def test_a_launcher_with_no_slots_runs_no_rank_and_lists_the_workers(console, pool_a):
    rank = 'echo "rank $OMPI_COMM_WORLD_RANK in $KUBERNETES_POD_NAME meets at `getent hosts $MASTER_ADDR`"'
    command = f"/etc/mpi/discover_hosts.sh; mpirun --bind-to none sh -c '{rank}'"
    log = output_of(console, console.submit(job("mpi", pool_a, command, {"instances": 3}, launcher_slots=0)))
    assert re.findall(r"-(worker-\d|launcher):1$", log, re.MULTILINE) == ["worker-0", "worker-1"]
    ranks = re.findall(r"rank (\d) in \S+-(worker-\d|launcher) meets at [\d.]+ +\S+-worker-0", log)
    assert sorted(ranks) == [("0", "worker-0"), ("1", "worker-1")]
