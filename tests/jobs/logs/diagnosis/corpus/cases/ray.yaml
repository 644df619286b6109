# These have a kind, so tests/frameworks/test_failures.py runs and records them on the lab.
task_raises:
  expect: [0, exception, "KeyError: 'label'"]
  kind: ray
  train: |
    import ray
    @ray.remote
    def load(batch):
        return batch["label"]
    ray.get(load.remote({}))
task_takes_too_much_memory:
  expect: [0, ray_memory, memory]
  kind: ray
  job: {env: {RAY_memory_usage_threshold: "0.7"}}
  train: |
    import time, ray
    @ray.remote(max_retries=0)
    def load():
        held = []
        while True:
            held.append(b"x" * 20_000_000)
            time.sleep(0.3)
    ray.get(load.remote())
node_of_an_actor_dies:
  expect: [0, ray_node_lost, Ray node]
  kind: ray
  instances: 2
  train: |
    import os, ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
    @ray.remote(max_task_retries=1000)
    class Trainer:
        def step(self):
            os.system("pkill -KILL -x raylet; sleep 600")
    ray.init()
    (worker,) = (each["NodeID"] for each in ray.nodes() if "worker" in each["NodeManagerHostname"])
    trainer = Trainer.options(scheduling_strategy=NodeAffinitySchedulingStrategy(worker, False)).remote()
    ray.get(trainer.step.remote())
actor_crashes:
  expect: [0, ray_process_lost, task or actor]
  kind: ray
  train: |
    import os, ray
    @ray.remote
    class Trainer:
        def step(self):
            os._exit(1)
    ray.get(Trainer.remote().step.remote())
worker_never_joins:
  expect: [0, ray_incomplete, 1 of 2]
  kind: ray
  instances: 2
  job: {start_deadline_seconds: 45}
  task: {roles: {worker: {command: sleep 3000}}}
image_without_ray:
  expect: [0, missing_module, "'ray'"]
  kind: ray
  task: {image: "lab/hpc:1"}
