"""Output of take.sh, written from a few facts about each process."""

from django.utils import timezone

from jobs.stacks.processes import read_processes
from jobs.stacks.report import Capture

LIB = "/opt/conda/lib/python3.12/site-packages"
OWN = "/home/ma-user/modelarts/user-job-dir"


def collective(name="all_reduce", line=88):
    inner = [
        f"{name} ({LIB}/torch/distributed/distributed_c10d.py:2810)",
        f"wrapper ({LIB}/torch/distributed/c10d_logger.py:81)",
    ]
    return [*inner, f"main ({OWN}/train.py:{line})"]


ALL_REDUCE = collective()
READING = [f"load_shard ({OWN}/data.py:41)", f"main ({OWN}/train.py:80)"]
LOADER = [
    f"select ({LIB}/../selectors.py:415)",
    f"_try_get_data ({LIB}/torch/utils/data/dataloader.py:1251)",
    f"main ({OWN}/train.py:79)",
]
BACKWARD = [f"_engine_run_backward ({LIB}/torch/autograd/graph.py:824)", f"main ({OWN}/train.py:85)"]
TORCHRUN = [
    f"_invoke_run ({LIB}/torch/distributed/elastic/agent/server/api.py:870)",
    f"main ({LIB}/torch/distributed/run.py:892)",
]
JUPYTER = [
    "select (/usr/lib/python3.11/selectors.py:468)",
    "run_forever (/usr/lib/python3.11/asyncio/base_events.py:607)",
]


def process(*stacks, pid=20, parent=10, state="idle", waits_in="futex_wait", **counters):
    counters = {"ticks": 0, "uptime": 100, "wakeups": 0, "collectives": 0} | counters
    lines = [
        f"process {pid} parent={parent} waits_in={waits_in} "
        + " ".join(f"{k}={v}" for k, v in counters.items())
    ]
    for stack in stacks:
        lines += [
            f"stacks {pid}",
            f'Thread {pid} ({state}): "MainThread"',
            *(f"    {each}" for each in stack),
        ]
    return "\n".join([*lines, ""])


def capture(*instances):
    """Each instance's output, or None where there was no answer."""
    answered = (read_processes(rank, text) for rank, text in enumerate(instances) if text is not None)
    silent = [rank for rank, text in enumerate(instances) if text is None]
    return Capture(timezone.now(), [each for processes in answered for each in processes], silent)
