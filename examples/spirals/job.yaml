name: spirals
kind: single
tasks:
  - pool: local
    image: python:3.12-slim
    code: {source: example, example: spirals}
    command: python3 train.py --epochs 80
