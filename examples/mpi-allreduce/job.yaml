name: mpi-allreduce
kind: mpi
tasks:
  - pool: my-cluster
    instances: 3
    image: horovod/horovod:0.28.1
    code: {source: example, example: mpi-allreduce}
    command: |
      mpirun --allow-run-as-root --bind-to none --map-by slot \
        -mca pml ob1 -mca btl ^openib \
        -mca plm_rsh_num_concurrent 300 -mca plm_rsh_no_tree_spawn 1 \
        python3 train.py
