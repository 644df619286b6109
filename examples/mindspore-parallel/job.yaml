name: MindSpore data parallel
description: A Scheduler and two Workers train one model, on CPU or with one card each. Choose an image with MindSpore 2.
kind: mindspore
tasks:
  - pool: my-cluster
    instances: 2
    image: registry.example/mindspore:2
    code: {source: example, example: mindspore-parallel}
    command: python3 train.py
