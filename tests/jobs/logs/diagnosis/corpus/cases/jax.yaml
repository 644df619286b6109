# These have a kind, so tests/frameworks/test_failures.py runs and records them on the lab.
one_process_raises:
  expect: [1, exception, "KeyError: 'label'"]
  kind: jax
  instances: 2
  train: |
    import jax
    from jax.experimental.multihost_utils import process_allgather
    jax.distributed.initialize(shutdown_timeout_seconds=10)
    for step in range(100):
        print("step", step, process_allgather(step))
        if (step, jax.process_index()) == (3, 1):
            {}["label"]
one_process_leaves:
  expect: [1, left_early, still needed]
  kind: jax
  instances: 2
  train: |
    import os, jax
    from jax.experimental.multihost_utils import process_allgather
    jax.distributed.initialize(shutdown_timeout_seconds=10)
    for step in range(100):
        print("step", step, process_allgather(step))
        if (step, jax.process_index()) == (3, 1):
            os._exit(0)
one_process_never_joins:
  expect: [1, unresponsive, did not arrive]
  kind: jax
  instances: 2
  train: |
    import os, time, jax
    if os.environ["JAX_PROCESS_ID"] == "1":
        time.sleep(600)
    jax.distributed.initialize(initialization_timeout=10)
initialized_too_late:
  expect: [0, jax_too_late, jax.distributed.initialize]
  kind: jax
  train: |
    import jax
    key = jax.random.key(0)
    jax.distributed.initialize()
