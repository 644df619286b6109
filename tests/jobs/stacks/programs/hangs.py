"""Between steps, the last rank hangs in each way in turn, until the test lets it go on."""

import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
IS_ODD = dist.get_rank() == dist.get_world_size() - 1
PIPE, WAKE = Path("/tmp/pipe"), Path("/tmp/wake")
os.mkfifo(PIPE)


def step():
    dist.all_reduce(torch.ones(8))


def nap():
    while IS_ODD and not WAKE.exists():
        time.sleep(1)


def load_shard():
    if IS_ODD:
        PIPE.read_text()


class Shards(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        if index == 2:
            load_shard()
        return index


def epoch():
    for _batch in torch.utils.data.DataLoader(Shards(), num_workers=2):
        step()


def compute_quietly():
    matrix, end = torch.ones(300, 300), time.monotonic() + float(os.environ["QUIET_SECONDS"])
    while dist.get_rank() == 0 and time.monotonic() < end:
        matrix @ matrix


def step_quietly():
    for _ in range(int(os.environ["QUIET_SECONDS"])):
        time.sleep(1)
        step()


def mismatch():
    if IS_ODD:
        dist.broadcast(torch.ones(8), 0)


for name in sys.argv[1:]:
    print("begin", name)
    globals()[name]()
    step()
print("done")
