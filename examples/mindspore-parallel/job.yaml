name: mindspore-parallel
kind: mindspore
tasks:
  - pool: my-cluster
    instances: 2
    image: registry.example/mindspore:2
    code: {source: example, example: mindspore-parallel}
    command: python3 train.py
