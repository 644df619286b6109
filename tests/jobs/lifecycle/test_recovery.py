"""Real DDP jobs on a real cluster, which lose a pod or hang."""

import pytest

from tests.jobs.lifecycle.runs import TORCH, Run, evict, task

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
