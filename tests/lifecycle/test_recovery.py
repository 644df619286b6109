"""Real DDP jobs on a real cluster, which lose a pod or hang."""

import pytest

from tests.harness.waiting import eventually
from tests.lifecycle.runs import TORCH, Run, evict, task

pytestmark = pytest.mark.cluster

COMMAND = 'torchrun --no-python python3 -c "$SCRIPT"'
RESUMES = """
import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
checkpoint = os.environ["OUTPUT_DIR"] + "/step.pt"
first = step = torch.load(checkpoint) if os.path.exists(checkpoint) else 0
print("from step", step)
while not first or step < first + 3:
    dist.barrier()
    step += 1
    if dist.get_rank() == 0:
        torch.save(step, checkpoint + ".new")
        os.replace(checkpoint + ".new", checkpoint)
        print("saved", step)
    time.sleep(0.2)
dist.destroy_process_group()
"""
SLEEPS = """
import os, time, torch.distributed as dist
dist.init_process_group("gloo")
open("/tmp/loaded", "w").close()
time.sleep(1)
for step in range(6):
    while step == 3 and dist.get_rank() == 1 and not os.path.exists("/tmp/wake"):
        time.sleep(0.2)
    time.sleep(0.2)
    print("step", step)
    dist.barrier()
while True:
    print("awake")
    time.sleep(0.5)
"""


@pytest.fixture(scope="module", autouse=True)
def sleeper(console, pool_a):
    """It loads PyTorch and falls asleep while the other test runs."""
    command = f"until [ -e /tmp/loaded ]; do echo loading; sleep 0.5; done & {COMMAND}"
    return Run(console, task(pool_a, command, 2, **TORCH), env={"SCRIPT": SLEEPS}, silence={"seconds": 4})


@pytest.mark.slow
def test_an_evicted_job_resumes_from_its_checkpoint_on_another_node(console, pool_a, cluster_a, node_disk):
    console.post(f"pools/{pool_a}/storage/", {"name": "disk", "type": "host", "path": node_disk.host_path})
    run = Run(
        console,
        task(pool_a, COMMAND, 2, output={"storage": "disk"}, **TORCH),
        env={"SCRIPT": RESUMES},
        retries={"limit": 1, "backoff_seconds": 1},
    )
    run.prints("saved 3")
    victim = run.instance(1)
    evict(cluster_a, victim["name"])

    job = run.wait("succeeded")
    assert job["attempt"] == 2
    assert victim["node"] not in [each["node"] for each in job["instances"]]
    saved = int(run.logs(attempt=1).rpartition("saved ")[2].split()[0])
    assert any(f"from step {step}\n" in run.logs(attempt=2, rank=0) for step in (saved, saved + 1))
    assert "evicted" in run.rows("instances", attempt=1)[1]["reason"]


def test_a_sleeping_rank_is_reported_as_hung_until_it_wakes(sleeper, cluster_a):
    sleeper.prints("step 3")
    job = sleeper.says("Rank 1 went quiet first")
    assert job["state"] == "running" and job["hung_since"]
    cluster_a.kubectl("exec", sleeper.instance(1)["name"], "--", "touch", "/tmp/wake")
    eventually(lambda: sleeper.job["hung_since"] is None)
    sleeper.ask("stop")
    assert sleeper.released()["state"] == "stopped"
