"""Fits y = 3x + 1. Each process draws data of its own, and the batch is sharded over all devices."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

jax.distributed.initialize()
rank, processes = jax.process_index(), jax.process_count()
by_device = NamedSharding(Mesh(jax.devices(), ("batch",)), PartitionSpec("batch"))
local_devices = jax.local_device_count()


def sharded(own_part):
    return jax.make_array_from_process_local_data(by_device, np.float32(own_part))


def loss_of(line, x):
    return jnp.mean((line[0] * x + line[1] - (3 * x + 1)) ** 2)


@jax.jit
def train_step(line, x):
    loss, gradient = jax.value_and_grad(loss_of)(line, x)
    return line - 0.3 * gradient, loss


total = jax.jit(jnp.sum)(sharded(np.full(local_devices, (rank + 1) / local_devices)))
print(f"all-reduce of 1..{processes} gives {float(total):.0f}")
random, line = np.random.default_rng(rank), np.zeros(2, np.float32)
for step in range(1, 61):
    line, loss = train_step(line, sharded(random.uniform(-1, 1, 64 * local_devices)))
    if step % 10 == 0:
        print(f"step={step} loss={float(loss):.6f}")
slope, intercept = np.asarray(line)
print(f"y = {slope:.2f}x + {intercept:.2f}")
