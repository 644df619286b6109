# Faults that cannot be brought about at will. The programs print them in their documented shapes.
ecc_beside_a_caught_import:
  expect: [1, hardware, hardware]
  instances: 2
  run: torchrun train.py
  train: |
    import traceback, loops
    def fault(step, rank):
        if (step, rank) == (1, 0):
            try:
                import apex
            except ImportError:
                traceback.print_exc()
        if (step, rank) == (10, 1):
            raise RuntimeError("CUDA error: uncorrectable ECC error encountered\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")
    loops.ddp(fault)
nvlink_in_the_watchdog:
  expect: [0, hardware, hardware]
  train: |
    import os
    print("terminate called after throwing an instance of 'c10::DistBackendError'")
    print("  what():  [PG ID 0 Rank 0] Process group watchdog thread terminated with exception: CUDA error: uncorrectable NVLink error detected during the execution")
    os.abort()
assert_in_the_watchdog:
  expect: [0, card_error, device-side assert]
  train: |
    import os
    print("terminate called after throwing an instance of 'c10::DistBackendError'")
    print("  what():  [PG ID 0 Rank 0] Process group watchdog thread terminated with exception: CUDA error: device-side assert triggered")
    os.abort()
old_driver_behind_nccl:
  expect: [0, driver, driver]
  train: |
    import torch.distributed as dist
    raise dist.DistBackendError(
        "NCCL error in: NCCLUtils.hpp:275, unhandled cuda error (run with NCCL_DEBUG=INFO for details), NCCL version 2.20.5\n"
        "ncclUnhandledCudaError: Call to CUDA function failed.\nLast error:\n"
        "Cuda failure 'CUDA driver version is insufficient for CUDA runtime version'")
shared_memory_behind_nccl:
  expect: [0, shared_memory, /dev/shm]
  train: |
    import torch.distributed as dist
    raise dist.DistBackendError(
        "NCCL error in: NCCLUtils.hpp:275, unhandled system error, NCCL version 2.20.5\n"
        "ncclSystemError: System call (e.g. socket, malloc) or external library call failed or device error.\nLast error:\n"
        "Error while creating shared memory segment /dev/shm/nccl-x1 (size 9637888)")
infiniband_retries_exceeded:
  expect: [0, network, network]
  instances: 2
  train: |
    import time, loops
    time.sleep(0.3 * loops.NODE)
    raise RuntimeError(
        "NCCL error: remote process exited or there was a network error, NCCL version 2.20.5\n"
        "ncclRemoteError: A call failed possibly due to a network error or a remote process exiting prematurely.\nLast error:\n"
        "NET/IB : Got completion from peer 10.0.0.2<4711> with error 12, opcode 0, len 0, vendor err 129 (Recv)")
npu_memory:
  expect: [0, card_memory, memory]
  train: raise RuntimeError("NPU out of memory. Tried to allocate 2.00 GiB (NPU 0; 60.97 GiB total capacity)")
npu_uce:
  expect: [0, hardware, hardware]
  train: |
    raise RuntimeError("npuSynchronizeDevice:NPUStream.cpp:435 NPU function error: UCE ERROR, error code is 507053")
hccl_peer_absent:
  expect: [1, unresponsive, did not arrive]
  instances: 2
  train: |
    import time, loops
    time.sleep(600 * loops.NODE + 1)
    raise RuntimeError(
        "[ERROR] HCCL error in: ProcessGroupHCCL.cpp:64\n[ERROR] 2026-01-01-12:00:00 (PID:9, Device:0, RankID:0) ERR02200 DIST call hccl api failed.\n"
        "EI0006: Getting socket times out. Reason: 1. The remote does not initiate a connect request.")
hccl_memory:
  expect: [0, card_memory, memory]
  instances: 2
  train: |
    import time, loops
    time.sleep(600 * loops.NODE)
    raise RuntimeError(
        "[ERROR] HCCL error in: ProcessGroupHCCL.cpp:64\n[ERROR] 2026-01-01-12:00:00 (PID:9, Device:0, RankID:0) ERR02200 DIST call hccl api failed.\n"
        "EL0004: Failed to allocate memory.")
program_xid:
  expect: [0, card_error, illegal memory access]
  train: |
    print("NVRM: Xid (PCI:0000:3b:00): 31, pid=9, MMU Fault")
    raise RuntimeError("CUDA error: an illegal memory access was encountered")
