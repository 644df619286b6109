"""Sums the ranks again and again, until the job is told to stop."""

import itertools
import time

import jax
import numpy as np
from jax.experimental import multihost_utils

jax.distributed.initialize()
for step in itertools.count():
    print("sum", multihost_utils.process_allgather(np.int32(jax.process_index() + 1)).sum())
    if multihost_utils.reached_preemption_sync_point(step):
        print("saved at", step)
        break
    time.sleep(0.5)
