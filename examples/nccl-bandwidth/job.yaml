name: nccl-bandwidth
kind: mpi
one_per_node: true
tasks:
  - pool: my-cluster
    instances: 2
    resources: {accelerators: 8}
    image: registry.example/nccl-tests:latest
    run_as_user: 0
    command: |
      mpirun --allow-run-as-root --bind-to none --map-by slot \
        -mca pml ob1 -mca btl ^openib \
        -mca plm_rsh_num_concurrent 300 -mca plm_rsh_no_tree_spawn 1 \
        -x NCCL_DEBUG=INFO \
        -np 16 \
        /root/nccl_test/build/all_reduce_perf -b 4M -e 1024M -f 2 -g 1
