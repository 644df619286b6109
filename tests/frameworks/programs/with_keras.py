import os

os.environ["TF_USE_LEGACY_KERAS"] = "1"  # The fit() of Keras 3 does not support this strategy.

import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()


def own_data(context):
    x = tf.reshape(tf.linspace(-1.0, 1.0, 16), (-1, 1))
    return tf.data.Dataset.from_tensors((x, 3 * x + 1 + (-1) ** context.input_pipeline_id)).repeat()


with strategy.scope():
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(1,))])
    model.compile(tf.keras.optimizers.SGD(0.3), "mse")
model.fit(strategy.distribute_datasets_from_function(own_data), epochs=6, steps_per_epoch=10, verbose=2)
weight, bias = (each.item() for each in model.get_weights())
print(f"{strategy.num_replicas_in_sync} processes: y = {weight:.2f}x + {bias:.2f}")
