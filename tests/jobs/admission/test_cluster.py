"""Preemption and reservations on real Kubernetes."""

import re
import signal
from pathlib import Path

import pytest

from tests.harness.cluster_fixtures import registered_pool
from tests.jobs.lifecycle.runs import FOREVER, TORCH, Run, evict, task

PROGRAM = (Path(__file__).parent / "programs" / "resumes.py").read_text()
TRAIN = 'torchrun --no-python python3 -c "$PROGRAM"'
SMALL = {"cpu": "250m", "memory": "1Gi"}


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("killed", [True, False])
def test_a_preempted_training_resumes_and_ends_as_an_undisturbed_one(
    start_console, new_cluster, node_disk, eventually, killed
):
    console, cluster = start_console(), new_cluster("a")
    # Other tests use the nodes too, so the pool's two GPUs are declared.
    two = {"declared_nodes": 1, "declared_size": {"cpu": "8", "memory": "16Gi", "accelerators": 2}}
    with registered_pool(console, cluster, profile="nvidia", min_run_seconds=0, **two) as pool:
        console.post("workspaces/", {"name": "lender"})
        console.post(f"pools/{pool}/grants/", {"workspace": "lender", "card_quota": 2})
        console.api.patch(f"pools/{pool}/grants/default/", json={"card_quota": 0}).raise_for_status()
        disk = {"name": "disk", "type": "host", "path": node_disk.host_path}
        console.post(f"pools/{pool}/storage/", disk | {"workspaces": ["default", "lender"]})
        size = TORCH | {"resources": SMALL | {"accelerators": 1}}
        training = task(pool, TRAIN, 2, output={"storage": "disk"}, **size)

        borrower = Run(console, training, preemptible=True, env={"PROGRAM": PROGRAM, "PAUSE_AT": "25"})
        borrower.prints("paused", 2)
        lender = Run(console, training, workspace="lender", env={"PROGRAM": PROGRAM})
        if killed:
            borrower.says("Preempted")
            for part in ("worker", "watcher"):
                console.part(part).send_signal(signal.SIGKILL)
            console.restart()

        assert (lender.wait("succeeded")["attempt"], borrower.wait("succeeded")["attempt"]) == (1, 2)
        first, second = borrower.rows("attempts")
        assert (first["state"], first["reason"][:9]) == ("stopped", "Preempted")
        assert first["released_at"] < lender.job["started_at"] < second["started_at"]
        assert "from step 25" in borrower.logs(attempt=2, rank=1)
        undisturbed, resumed = (re.search(r"weights .*", run.logs(rank=0))[0] for run in (lender, borrower))
        assert resumed == undisturbed
        eventually(lambda: not cluster.leftovers(borrower.id))


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_an_elastic_training_starts_on_both_nodes_and_resumes_on_the_one_that_is_left(
    console, new_cluster, new_pool, node_disk, eventually
):
    cluster = new_cluster("a")
    pool = new_pool(cluster)
    console.post(f"pools/{pool}/storage/", {"name": "disk", "type": "host", "path": node_disk.host_path})
    code = {"source": "example", "example": "ddp"}
    command = "torchrun train.py --steps $((TRAINSHED_ATTEMPT == 1 ? 1000000 : 100))"
    training = task(pool, command, 5, code=code, output={"storage": "disk"}, **TORCH)
    run = Run(console, training, min_instances=1, one_per_node=True)
    run.prints("saved step 100 ")
    lost = run.instance(1)
    evict(cluster, lost["name"])

    job = run.wait("succeeded")
    assert run.logs(attempt=1).count("all-reduce of 1..2 gives 3") == 2
    assert re.search(r"all-reduce of 1..1 gives 1\n.*resumes from step [1-9]\d\d", run.logs(attempt=2))
    [survivor] = job["instances"]
    assert survivor["node"] != lost["node"]
    eventually(lambda: not cluster.leftovers(run.id))


@pytest.mark.slow
def test_kubernetes_fills_up_a_node_and_keeps_later_jobs_off_a_reserved_one(console, new_cluster):
    """It needs all 16 PPUs of each of the lab's two nodes."""
    ppu = {"vendor": "ppu", "accelerator": "alibabacloud.com/ppu"}
    cluster = new_cluster("a")
    profile = console.post("profiles/", {"name": f"ppu-{cluster.namespace}", "settings": ppu})["name"]
    with registered_pool(console, cluster, profile=profile) as pool:

        def submit(cards, **fields):
            size = {"cpu": "100m", "memory": "64Mi", "accelerators": cards}
            return Run(console, task(pool, FOREVER, resources=size), stop_grace_seconds=1, **fields)

        def node_of(run):
            return run.wait("running")["instances"][0]["node"]

        early = []
        for _ in range(3):
            early.append(submit(2, time_limit_seconds=3600))
            node_of(early[-1])
        [reserved] = {node_of(run) for run in early}
        late = submit(12)
        assert node_of(late) != reserved
        whole = submit(16)
        whole.says("16 free PPUs")
        beside = submit(4)
        assert node_of(beside) != reserved
        endless, short = submit(1), submit(1, time_limit_seconds=600)
        endless.says("kept for a job that is ahead")
        assert node_of(short) == reserved
        for run in (*early, short):
            run.ask("stop")
        assert node_of(whole) == reserved
        for run in (endless, late, beside, whole):
            run.ask("stop")
            run.released()
