"""The local pool on a machine with one free NVIDIA GPU, whose `python3` has PyTorch."""

import json
import shutil
import subprocess

import pytest

from jobs.runtime import script
from tests.frameworks.training import FITTED, MARKS, summary_of, with_program
from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import Run, task

pytestmark = [*MARKS, pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU")]
HOLD = "python3 -c \"import torch, time; x = torch.ones(2**28, device='cuda'); print('up'); time.sleep(600)\""


def on_gpu(console, command, accelerators=1):
    return Run(console, task("local", command, resources={"accelerators": accelerators}), kind="pytorch")


def gpu_query(fields):
    return subprocess.check_output(["nvidia-smi", fields, "--format=csv,noheader"], text=True).splitlines()


@pytest.mark.parametrize("program", ["with_accelerate", "with_trainer", "with_lightning"])
def test_a_framework_trains_on_the_gpu(console, program):
    show = "\necho 'print(\"on the GPU:\", torch.cuda.max_memory_allocated() > 0)' >>train.py\n"
    run = on_gpu(console, with_program(program, f"{show}torchrun train.py"))
    run.wait("succeeded")
    assert FITTED in run.logs() and "on the GPU: True" in run.logs()


def test_nccl_starts_from_the_jobs_variables(console):
    lines = "import torch, torch.distributed as d; d.init_process_group('nccl'); x = torch.ones(3).cuda()"
    run = on_gpu(console, f"python3 -c \"{lines}; d.all_reduce(x); print('sum', x.sum().item())\"")
    run.wait("succeeded")
    assert "sum 3.0" in run.logs()


def test_a_job_that_asks_for_no_gpu_sees_none(console):
    run = on_gpu(console, "python3 -c 'import torch; print(torch.cuda.device_count())'", accelerators=0)
    run.wait("succeeded")
    assert run.logs() == "0\n"


def test_a_job_waits_for_the_gpus_and_stop_frees_them(console):
    holder = on_gpu(console, HOLD, accelerators=len(gpu_query("--query-gpu=index")))
    holder.prints("up\n")
    assert gpu_query("--query-compute-apps=pid")
    waiter = on_gpu(console, "nvidia-smi --query-compute-apps=pid --format=csv,noheader")
    assert waiter.says("GPU")["state"] == "queued"
    holder.ask("stop")
    waiter.wait("succeeded")
    assert waiter.logs() == ""


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("torch.ones(2**38, device='cuda')", "memory"),
        ("torch.ones(2).cuda()[torch.tensor([5]).cuda()].item()", "assert"),
        ("torch.ones(1, device='cuda:7')", "invalid device ordinal"),
    ],
    ids=["memory", "assert", "device"],
)
def test_a_real_cuda_error_is_named_and_is_not_the_hardwares_fault(console, statement, words):
    command = f'python3 -c "import torch; {statement}"'
    run = Run(console, task("local", command, resources={"accelerators": 1}), retries={"limit": 1})
    run.wait("failed")
    run.logs()
    print(run.job["reason"], summary_of(console, run.id))
    assert words in run.says(words)["reason"] and len(run.rows("attempts")) == 1


def test_a_working_gpu_is_measured_and_its_quiet_job_is_left_alone(console):
    work = "x = torch.ones(8192, 8192, device='cuda'); print('up')\nwhile True: (x @ x).sum().item()"
    size = {"accelerators": 1}
    run = Run(
        console, task("local", f'python3 -c "import torch; {work}"', resources=size), silence={"seconds": 20}
    )
    run.prints("up\n")

    def fourth_sample():
        samples = console.api.get(f"jobs/{run.id}/usage/").json()["instances"][0]["samples"]
        return samples[3:] and samples[3]

    [gpu] = eventually(fourth_sample)["accelerators"]
    assert gpu["utilization"] > 50 and 2**28 < gpu["memory_bytes"] < gpu["memory_total_bytes"]
    assert gpu["power_watts"] > gpu["power_limit_watts"] / 3 and not run.job["hung_since"]
    assert run.ask("stacks")["summary"] == "Rank 0 is in <string>:2."
    run.ask("stop")


def test_the_node_test_computes_on_the_gpu():
    output = subprocess.check_output(["python3", "-c", script("node_test.py"), "compute", "1"])
    assert json.loads(output)["device"] == "cuda"
