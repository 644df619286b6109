import os
import signal
import sys
import time

import mindspore as ms
import numpy as np
from mindspore import communication, ops

communication.init()
if os.environ["MS_ROLE"] == "MS_SCHED":
    sys.exit()
rank, size = communication.get_rank(), communication.get_group_size()


class Mean(ms.nn.Cell):
    def __init__(self):
        super().__init__()
        self.all_reduce = ops.AllReduce()

    @ms.jit
    def construct(self, values):
        return self.all_reduce(values) / size


def loss_of(line, x):
    return ((line[0] * x + line[1] - (3 * x + 1 + (-1) ** rank)) ** 2).mean()


mean, line, x = Mean(), ms.Tensor([0.0, 0.0]), ms.Tensor(np.linspace(-1, 1, 16), ms.float32)
for _ in range(60):
    line = line - 0.3 * mean(ms.grad(loss_of)(line, x))
if "--fail" in sys.argv and rank == 1:
    raise ValueError("a bad batch")
if "--wait" in sys.argv:
    heard = []
    signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
    print("waiting")
    while not heard:
        time.sleep(0.1)
    time.sleep(5)
    print(f"rank {rank} has saved")
print("rank {} of {} processes: y = {:.2f}x + {:.2f}".format(rank, size, *line.asnumpy()))
