"""Fits y = 3x + 1. Each rank has data of its own, and the ranks average their gradients."""

import os
import random

from mpi4py import MPI

world = MPI.COMM_WORLD
print(f"rank {world.rank} of {world.size} runs in {os.environ.get('KUBERNETES_POD_NAME')}", flush=True)
total = world.allreduce(world.rank + 1)
if world.rank == 0:
    print(f"all-reduce of 1..{world.size} gives {total}", flush=True)

draw = random.Random(world.rank)
points = [(x, 3 * x + 1) for x in (draw.uniform(-1, 1) for _ in range(64))]
count = len(points) * world.size
slope = offset = 0.0
for step in range(1, 41):
    errors = [(slope * x + offset - y, x) for x, y in points]
    slope -= world.allreduce(sum(error * x for error, x in errors)) / count
    offset -= world.allreduce(sum(error for error, _ in errors)) / count
    if step % 5 == 0:
        loss = world.allreduce(sum(error**2 for error, _ in errors)) / count
        if world.rank == 0:
            print(f"step={step} loss={loss:.6f}", flush=True)
if world.rank == 0:
    print(f"y = {slope:.2f}x + {offset:.2f}")
