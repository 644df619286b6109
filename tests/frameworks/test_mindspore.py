import re

import pytest

from tests.frameworks.training import FITTED, MARKS, SIZE, spec, summary_of, trained
from tests.harness.waiting import eventually
from tests.jobs.planning.kinds.runs import example, output_of

pytestmark = MARKS
# As in MindSpore's guides, which start it on each machine by hand.
BY_THE_GUIDE = (
    "msrun --worker_num=2 --local_worker_num=1 --master_addr=127.0.0.1 --master_port=8118 --node_rank=0 "
    "--log_dir=msrun_log --join=False --cluster_time_out=300 train.py"
)


@pytest.fixture
def job(pool_a, image):
    def make(command, pool=pool_a, **task):
        return spec("mindspore", pool, image("mindspore"), "with_mindspore", command, task)

    return make


def ranks_in(log, size):
    return sorted(map(int, re.findall(rf"rank (\d) of {size} processes: {re.escape(FITTED)}", log)))


def test_the_example_trains(console, pool_a, image):
    log = trained(console, example("mindspore-parallel", pool_a, image=image("mindspore")))
    assert log.count("all-reduce of 1..2 gives 3\n") == log.count(FITTED) == 2, log


@pytest.mark.parametrize(
    ("command", "task", "size"),
    [
        ("python3 train.py", {}, 2),
        (BY_THE_GUIDE, {}, 2),
        ("msrun train.py", {"resources": SIZE | {"accelerators": 2}}, 4),
        ("msrun --worker_num 2 --local_worker_num 2 python train.py", {"instances": 1}, 2),
    ],
    ids=["plain", "guide", "two-cards-each", "one-instance"],
)
def test_every_rank_trains_once(console, job, command, task, size):
    log = trained(console, job(command, **task))
    assert ranks_in(log, size) == list(range(size)), log


def test_msrun_on_a_host_network_where_a_worker_shares_the_schedulers_node(
    console, job, new_cluster, new_pool
):
    pool = new_pool(new_cluster(), profile="cpu-roce")
    log = trained(console, job("msrun train.py", pool) | {"one_per_node": True})
    assert ranks_in(log, 2) == [0, 1], log


def test_a_rank_that_fails_under_msrun_is_named_with_its_own_error(console, job):
    job_id = console.submit(job("msrun train.py --fail"))
    console.wait(job_id, "failed", timeout=900)
    console.final_logs(job_id)
    eventually(lambda: re.search(r"Rank 2 .*ValueError: a bad batch", console.job(job_id)["reason"]))
    assert "a bad batch" in str(summary_of(console, job_id))


def test_ranks_under_msrun_have_time_to_save(console, job):
    job_id = console.submit(job("msrun train.py --wait") | {"stop_grace_seconds": 120})
    eventually(lambda: console.logs(job_id).count("waiting\n") == 2, timeout=900)
    console.post(f"jobs/{job_id}/stop/")
    log = output_of(console, job_id, "stopped")
    assert sorted(re.findall(r"rank (\d) has saved", log)) == ["0", "1"], log
