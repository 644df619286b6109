"""DDP, in which rank SLOW_RANK takes longer over each batch. With TIMEOUT, it never returns."""

import os
import time
from datetime import timedelta

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
is_slow, timeout = str(dist.get_rank()) == os.environ["SLOW_RANK"], os.environ.get("TIMEOUT")
group = dist.new_group(timeout=timedelta(seconds=int(timeout or 1800)))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1), process_group=group)


def next_batch(step):
    time.sleep(0.1)
    if is_slow:
        time.sleep(3600 if timeout and step == 3 else 0.6)
    return torch.ones(4, 8)


for step in range(10_000):
    model(next_batch(step)).sum().backward()
    print("step", step)
