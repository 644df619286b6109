"""The Workers and the parameter server only serve, as in TensorFlow's guide."""

import os

os.environ["GRPC_FAIL_FAST"] = "use_caller"

import tensorflow as tf

resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
if resolver.task_type in ("worker", "ps"):
    server = tf.distribute.Server(
        resolver.cluster_spec(), job_name=resolver.task_type, task_index=resolver.task_id, protocol="grpc"
    )
    server.join()

strategy = tf.distribute.ParameterServerStrategy(resolver)
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
with strategy.scope():
    line = tf.Variable([0.0, 0.0])


def descend():
    x = tf.linspace(-1.0, 1.0, 16)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((line[0] * x + line[1] - (3 * x + 1)) ** 2)
    line.assign_sub(0.2 * tape.gradient(loss, line))


@tf.function
def step():
    strategy.run(descend)


for _ in range(150):
    coordinator.schedule(step)
coordinator.join()
print(f"on {line.device}: y = {line[0]:.2f}x + {line[1]:.2f}")
