raises:
  expect: [0, exception, "ValueError: bad batch"]
  run: &mpirun mpirun --allow-run-as-root --oversubscribe -np 2 python -m mpi4py train.py
  train: |
    from mpi4py import MPI
    if MPI.COMM_WORLD.rank == 1:
        raise ValueError("bad batch")
    MPI.COMM_WORLD.barrier()
segfault:
  expect: [0, segfault, segmentation fault]
  run: *mpirun
  train: |
    import ctypes
    from mpi4py import MPI
    if MPI.COMM_WORLD.rank == 1:
        ctypes.string_at(0)
    MPI.COMM_WORLD.barrier()
killed:
  expect: [0, process_killed, memory]
  run: *mpirun
  train: import os; os.kill(os.getpid(), 9)
tagged:
  expect: [0, missing_module, horovod]
  run: mpirun --allow-run-as-root --oversubscribe --tag-output -np 2 python train.py
  train: import horovod
missing_program: {expect: [0, missing_command, command], run: mpirun --allow-run-as-root -np 1 all_reduce_prf}
too_few_slots: {expect: [0, exit_message, not enough slots], run: mpirun --allow-run-as-root -np 999 true}
as_root: {expect: [0, exit_message, as root], run: mpirun -np 1 true}
