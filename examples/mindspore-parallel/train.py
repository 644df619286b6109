"""Fits y = 3x + 1. Each Worker draws data of its own, and the Workers average their gradients."""

import os
import sys

import mindspore as ms
import numpy as np
from mindspore import communication, ops

communication.init()  # Reads the MS_* variables.
if os.environ["MS_ROLE"] == "MS_SCHED":
    sys.exit()  # It goes on serving while it shuts down, until the Workers have left.
rank, workers = communication.get_rank(), communication.get_group_size()


class Sum(ms.nn.Cell):
    def __init__(self):
        super().__init__()
        self.all_reduce = ops.AllReduce()

    @ms.jit
    def construct(self, values):
        return self.all_reduce(values)


def loss_of(line, x):
    return ((line[0] * x + line[1] - (3 * x + 1)) ** 2).mean()


summed = Sum()
print(f"all-reduce of 1..{workers} gives {summed(ms.Tensor([rank + 1.0] * 2)).asnumpy()[0]:.0f}")
draw = np.random.default_rng(rank)
line = ms.Tensor([0.0, 0.0])
for step in range(1, 61):
    loss, gradient = ms.value_and_grad(loss_of)(line, ms.Tensor(draw.uniform(-1, 1, 64), ms.float32))
    line = line - 0.3 * summed(gradient) / workers
    if step % 10 == 0:
        print(f"step={step} loss={float(loss):.6f}")
print("y = {:.2f}x + {:.2f}".format(*line.asnumpy()))
