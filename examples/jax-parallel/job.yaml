name: jax-parallel
kind: jax
tasks:
  - pool: my-cluster
    instances: 2
    image: python:3.12-slim
    code: {source: example, example: jax-parallel}
    command: |
      python3 -c "import jax" 2>/dev/null || pip install --quiet --user jax
      python3 train.py
