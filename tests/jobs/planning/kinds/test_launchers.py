"""A launcher starts one job on all instances, or is refused."""

import shlex

import pytest

from jobs.planning.kinds import KINDS
from tests.jobs.lifecycle.runs import TORCH, Run
from tests.jobs.lifecycle.runs import task as run_task
from tests.jobs.planning.plans import env_of, plan_of, rendered, snapshot, task

PYTORCH = KINDS["pytorch"]
SUMS_RANKS = """
import torch, torch.distributed as dist
{start}
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
print(f"world {{dist.get_world_size()}} sum {{total.item()}}")
dist.destroy_process_group()
"""
PLAIN = "dist.init_process_group('gloo')"
ACCELERATE = "import accelerate; accelerate.Accelerator()"
LIGHTNING = "import lightning; lightning.Fabric(strategy='ddp', devices=1, num_nodes=2).launch()"
ONE_MACHINE = (
    "{distributed_type: MULTI_CPU, num_machines: 1, machine_rank: 0, num_processes: 1, use_cpu: true}"
)


def plan(command, instances=2, **fields):
    return plan_of(task(command=command, instances=instances, **fields), kind="pytorch")


@pytest.mark.parametrize(
    ("command", "right"),
    [
        ("torchrun --standalone x.py", "torchrun x.py"),
        ("cd a && torchrun --nnodes 1 --node-rank=0 x.py --nnodes 1", "cd a && torchrun x.py --nnodes 1"),
        ("torchrun \\\n  --master_addr localhost \\\n  x.py", "torchrun \\\n  x.py"),
        ("torchrun --rdzv-backend=c10d --rdzv-endpoint=localhost:0 x.py", "torchrun x.py"),
        ("python -m torch.distributed.run --standalone x.py", "python -m torch.distributed.run x.py"),
        ("accelerate launch --multi_gpu --num_machines=1 x.py", "accelerate launch --multi_gpu x.py"),
        ("accelerate launch --num_processes 1 x.py", "accelerate launch x.py"),
        ("python -m accelerate.commands.launch x.py", "accelerate launch x.py"),
        ("/opt/env/bin/accelerate launch x.py", "accelerate launch x.py"),
        ("deepspeed --include localhost:0,1 x.py", "deepspeed x.py"),
        ("uv run deepspeed x.py", "deepspeed x.py"),
    ],
)
def test_a_line_that_would_train_separate_copies_is_refused_and_corrected(command, right):
    [finding] = PYTORCH.check(plan(command))
    assert finding.blocks and finding.message.endswith(
        " ".join(right.split("&& ")[-1].replace("\\", "").split())
    )
    assert [hint.text for hint in PYTORCH.suggestions(plan(command))] == [right]
    for allowed in (plan(right), plan(command, 1), plan(command, env={"SEPARATE_COPIES": "1"})):
        assert not [*PYTORCH.check(allowed), *PYTORCH.suggestions(allowed)]


@pytest.mark.parametrize(
    "command",
    [
        "torchrun --nnodes=$WORLD_SIZE --node_rank=$RANK --master_addr $MASTER_ADDR x.py --standalone",
        "echo torchrun --standalone  # torchrun --nnodes 1",
        "uv pip install deepspeed && accelerate env",
        "uv add deepspeed; conda remove deepspeed",
        "python -m accelerate.commands.launch --num_machines $NNODES --machine_rank $NODE_RANK x.py",
        "[ $RANK != 0 ] || SEPARATE_COPIES=1 torchrun --standalone convert.py",
    ],
)
def test_a_line_that_can_be_right_passes(command):
    assert not list(PYTORCH.check(plan(command)))


@pytest.mark.parametrize("profile", ["nvidia", "ascend", "ppu"])
def test_world_size_and_rank_count_instances_on_every_pool(profile):
    eight_cards = task(instances=2, resources={"accelerators": 8})
    pods = rendered(plan_of(eight_cards, pools=[snapshot(profile=profile)], kind="pytorch"))
    assert [(env_of(pod)["WORLD_SIZE"], env_of(pod)["RANK"]) for pod in pods] == [("2", "0"), ("2", "1")]
    assert "LOCAL_RANK" not in env_of(pods[0])  # Lightning would not start its processes.


def test_a_script_cannot_start_separate_copies_by_accident(console):
    fake = "mkdir bin; printf '#!/bin/sh\\necho ran $PET_NNODES\\n' >bin/torchrun; chmod +x bin/torchrun"
    script = "PATH=$PWD/bin:$PATH; NNODES=1; torchrun --nnodes $NNODES x.py"
    command = f"{fake}; bash -c {shlex.quote(script)}"
    refused = Run(console, run_task("local", command, instances=2))
    assert "would train alone. Remove that option." in refused.released()["reason"]
    meant = Run(console, run_task("local", command, instances=2), env={"SEPARATE_COPIES": "1"})
    assert (meant.released()["state"], meant.logs()) == ("succeeded", "ran\nran\n")


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("accelerate launch x.py", ACCELERATE),
        pytest.param("deepspeed x.py", PLAIN, marks=pytest.mark.slow),
        pytest.param("torchrun --nnodes=$WORLD_SIZE --node_rank=$RANK x.py", PLAIN, marks=pytest.mark.slow),
        pytest.param(
            f"echo '{ONE_MACHINE}' >c.yaml\n"
            "bash -c 'PATH=/opt/conda/bin:$PATH; accelerate launch --config_file c.yaml x.py'",
            ACCELERATE,
            marks=pytest.mark.slow,
        ),
        pytest.param("python x.py", ACCELERATE, marks=pytest.mark.slow),
        pytest.param("python x.py", LIGHTNING, marks=pytest.mark.slow),
    ],
    ids=["accelerate", "deepspeed", "torchrun", "config-file", "bare-accelerate", "bare-lightning"],
)
def test_two_instances_train_as_one(console, pool_a, command, start):
    program = shlex.quote(SUMS_RANKS.format(start=start))
    run = Run(console, run_task(pool_a, f"cd; echo {program} >x.py\n{command}", instances=2, **TORCH))
    assert run.released()["state"] == "succeeded", run.logs()
    assert run.logs().count("world 2 sum 3") == 2


@pytest.mark.parametrize(("env", "on_cpu"), [({}, True), ({"ACCELERATE_USE_CPU": "false"}, False)])
def test_accelerate_is_kept_on_the_cpu_only_without_a_word_to_the_contrary(console, env, on_cpu):
    fake = "mkdir bin; printf '#!/bin/sh\\necho \"$@\"\\n' >bin/accelerate; chmod +x bin/accelerate"
    command = f"{fake}; PATH=$PWD/bin:$PATH; accelerate launch x.py"
    run = Run(console, run_task("local", command, instances=2), env=env)
    assert run.released()["state"] == "succeeded"
    assert "--num_machines 2" in run.logs() and ("--cpu" in run.logs()) == on_cpu
