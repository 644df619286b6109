name: tensorflow-mirrored
kind: tensorflow
tasks:
  - pool: my-cluster
    instances: 2
    image: tensorflow/tensorflow:2.18.0
    code: {source: example, example: tensorflow-mirrored}
    command: python3 train.py
