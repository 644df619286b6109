name: Two spirals
description: A small neural network in plain Python. It trains in seconds, and needs nothing installed.
kind: single
tasks:
  - pool: local
    image: python:3.12-slim
    code: {source: example, example: spirals}
    command: python3 train.py --epochs 80
