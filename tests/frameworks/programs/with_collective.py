import signal
import sys
import time

import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
rank, size = int(strategy.cluster_resolver.task_type == "worker"), strategy.num_replicas_in_sync


def gradient(line):
    x = tf.linspace(-1.0, 1.0, 16)
    with tf.GradientTape() as tape:
        tape.watch(line)
        loss = tf.reduce_mean((line[0] * x + line[1] - (3 * x + 1 + (-1) ** rank)) ** 2)
    return tape.gradient(loss, line)


@tf.function
def descend(line):
    return line - 0.3 * strategy.reduce("MEAN", strategy.run(gradient, (line,)), axis=None)


line = tf.zeros(2)
for step in range(60):
    line = descend(line)
    if "--fail" in sys.argv and (rank, step) == (1, 30):
        raise ValueError("a bad batch")
if "--wait" in sys.argv:
    heard = []
    signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
    print("waiting")
    while not heard:
        time.sleep(0.1)
    time.sleep(5)
    print(f"rank {rank} has saved")
print(f"rank {rank} of {size} processes: y = {line[0]:.2f}x + {line[1]:.2f}")
