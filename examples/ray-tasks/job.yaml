name: ray-tasks
kind: ray
tasks:
  - pool: my-cluster
    instances: 2
    image: rayproject/ray:2.61.0
    resources: {cpu: 1, memory: 3Gi}
    code: {source: example, example: ray-tasks}
    command: python3 train.py
