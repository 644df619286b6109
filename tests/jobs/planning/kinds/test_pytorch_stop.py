"""A stop under real PyTorch."""

import re

import pytest

from tests.harness.waiting import eventually
from tests.jobs.planning.kinds.runs import job, output_of

TRAIN = """cd /tmp
cat >train.py <<'END'
import os, signal, time, torch
heard = []
signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
rank = os.environ.get("LOCAL_RANK", "0")
for step, batch in enumerate(torch.utils.data.DataLoader(range(10**6), num_workers=1)):
    if not step:
        print("up\\n", end="")
    if heard:
        time.sleep(3)
        torch.save(batch, f"checkpoint{rank}")
        print(f"saved {rank}\\n", end="")
        break
    time.sleep(0.1)
END
echo 'python train.py; echo went on' >start.sh
"""


@pytest.mark.parametrize(
    ("line", "ranks"),
    [
        ("bash start.sh 2>&1 | tee log", ["0"]),
        ("torchrun --standalone --nproc-per-node 2 train.py 2>&1 | tee log", ["0", "1"]),
    ],
)
def test_a_program_with_a_data_loader_saves(console, pool_a, line, ranks):
    task = {"image": "lab/torch:1", "instances": 1}
    job_id = console.submit(job("single", pool_a, TRAIN + line, task, stop_grace_seconds=600))
    eventually(lambda: console.logs(job_id).count("up\n") == len(ranks), timeout=240)
    console.post(f"jobs/{job_id}/stop/")

    output = output_of(console, job_id, "stopped")
    assert sorted(re.findall(r"saved (\d)", output)) == ranks, output
    assert "went on" not in output


def test_a_torchrun_that_waits_for_a_dead_peer_does_not_use_up_the_time_to_save(console, pool_a):
    """Its exit barrier lasts five minutes, and no signal interrupts it."""
    command = """cd /tmp
cat >train.sh <<'END'
[ "$RANK" != 0 ] || trap 'echo saved; exit 0' TERM
echo up
sleep 600 & wait
END
torchrun --no-python sh train.sh
"""
    job_id = console.submit(job("pytorch", pool_a, command, {"image": "lab/torch:1"}, stop_grace_seconds=600))
    eventually(lambda: console.logs(job_id).count("up\n") == 2, timeout=240)
    console.post(f"jobs/{job_id}/stop/")

    assert "saved\n" in output_of(console, job_id, "stopped")
