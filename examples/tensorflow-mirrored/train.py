"""Fits y = 3x + 1. The strategy reads TF_CONFIG; each replica draws data of its own."""

import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
replicas = strategy.num_replicas_in_sync
with strategy.scope():
    line = tf.Variable([0.0, 0.0], aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA)


def own_number():
    return tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group + 1, tf.float32)


def gradient_and_loss():
    x = tf.random.uniform([64], -1, 1)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((line[0] * x + line[1] - (3 * x + 1)) ** 2)
    return tape.gradient(loss, line), loss


@tf.function
def train_step():
    gradient, loss = (strategy.reduce("MEAN", each, axis=None) for each in strategy.run(gradient_and_loss))
    line.assign_sub(0.3 * gradient)
    return loss


total = tf.function(lambda: strategy.reduce("SUM", strategy.run(own_number), axis=None))()
print(f"all-reduce of 1..{replicas} gives {total:.0f}")
for step in range(1, 61):
    loss = train_step()
    if step % 10 == 0:
        print(f"step={step} loss={loss:.6f}")
print(f"y = {line[0]:.2f}x + {line[1]:.2f}")
