import pytest

from tests.frameworks.training import FITTED, MARKS, SIZE, spec, trained
from tests.jobs.lifecycle.runs import federate

pytestmark = MARKS


@pytest.mark.parametrize(
    ("program", "command"),
    [
        ("with_trainer", "torchrun train.py"),
        ("with_trainer", "accelerate launch train.py"),
        ("with_trainer", "python train.py"),
        ("with_accelerate", "accelerate launch train.py"),
        ("with_accelerate", "torchrun train.py"),
        ("with_lightning", "python train.py"),
        ("with_lightning", "torchrun train.py"),
        ("with_deepspeed", "deepspeed train.py --stage 0"),
        ("with_deepspeed", "deepspeed train.py --stage 2"),
    ],
)
def test_two_instances_train_one_model(console, pool_a, image, program, command):
    name = image("transformers" if program == "with_trainer" else "torch")
    log = trained(console, spec("pytorch", pool_a, name, program, command))
    assert log.count(f"2 processes: {FITTED}") == 2, log


@pytest.mark.parametrize(
    ("program", "command"), [("with_lightning", "python train.py"), ("with_accelerate", "torchrun train.py")]
)
def test_an_ascend_pools_variables_suit_them(console, new_cluster, new_pool, image, program, command):
    pool, two_npus = new_pool(new_cluster(), profile="ascend"), {"resources": SIZE | {"accelerators": 2}}
    job = spec(
        "pytorch", pool, image("torch"), program, command, two_npus, env={"ACCELERATE_USE_CPU": "true"}
    )
    log = trained(console, job)
    assert log.count(f"4 processes: {FITTED}") == 4, log


def test_the_c10d_rendezvous_joins_two_clusters(console, pool_a, pool_b, image):
    command = "torchrun --rdzv_backend c10d --rdzv_endpoint $MASTER_ADDR:$MASTER_PORT --rdzv_id 1 train.py"
    job = spec("pytorch", pool_a, image("torch"), "with_accelerate", command, {"instances": 1})
    job["tasks"].append(job["tasks"][0] | {"pool": pool_b})
    log = trained(console, job | {"federation": federate(console, pool_a, pool_b)})
    assert log.count(f"2 processes: {FITTED}") == 2, log
