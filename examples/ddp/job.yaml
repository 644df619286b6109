name: ddp
kind: pytorch
tasks:
  - pool: my-cluster
    instances: 2
    image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
    code: {source: example, example: ddp}
    command: |
      torchrun --nproc_per_node $NPROC_PER_NODE \
        --nnodes $NNODES \
        --node_rank $NODE_RANK \
        --master_addr $MASTER_ADDR \
        --master_port $MASTER_PORT \
        train.py --steps 600
