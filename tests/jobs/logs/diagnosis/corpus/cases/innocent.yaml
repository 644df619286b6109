# Each prints something alarming, trains on, and ends with 0.
reduce_error:
  train: |
    import loops
    print('all_reduce error vs reference: 1e-07 (ok)')
    loops.plain(steps=5)
ecc_count:
  train: |
    import loops
    print('GPU 0: uncorrectable ECC error count: 0')
    loops.plain(steps=5)
no_xid:
  train: |
    import loops
    print('Health check: no Xid errors, no double bit ECC errors')
    loops.plain(steps=5)
smaller_batch:
  train: |
    import loops
    print('CUDA out of memory, trying a smaller batch')
    loops.plain(steps=5)
one_nan:
  train: |
    import loops
    print('step=2 loss=nan')
    loops.plain(steps=5)
nccl_settings:
  train: |
    import loops
    print('NCCL_ASYNC_ERROR_HANDLING=1 HCCL_CONNECT_TIMEOUT=600 HCCL_EXEC_TIMEOUT=1800')
    loops.plain(steps=5)
nccl_plugin:
  train: |
    import loops
    print('host:9:9 [0] NCCL INFO NET/Plugin: Plugin load returned 2 : libnccl-net.so: cannot open shared object file: No such file or directory')
    loops.plain(steps=5)
sample_text:
  train: |
    import loops
    print('Sample 3: "Why do I get Segmentation fault (core dumped)? bash: nvcc: command not found"')
    loops.plain(steps=5)
port_probe:
  train: |
    import loops
    print('Port 6006: Address already in use, trying 6007')
    loops.plain(steps=5)
caught_import:
  train: |
    import traceback, loops
    try:
        import apex
    except ImportError:
        traceback.print_exc()
    loops.plain(steps=5)
logged_retry:
  train: |
    import logging, loops
    def fetch():
        raise TimeoutError('the hub is slow')
    try:
        fetch()
    except TimeoutError:
        logging.exception('Retrying')
    loops.plain(steps=5)
thread_error:
  train: |
    import threading, loops
    threading.Thread(target=lambda: open('/no/metrics')).start()
    loops.plain(steps=5)
ignored_at_exit:
  train: |
    import atexit, os, loops
    atexit.register(lambda: os.remove('/no/such/lock'))
    loops.plain(steps=5)
logging_error:
  train: |
    import logging, loops
    loops.plain(steps=5)
    logging.error('%d', 'text')
warning:
  train: |
    import warnings, loops
    loops.plain(steps=5)
    warnings.warn('Could not write ~/.cache: Permission denied')
child_failed:
  train: |
    import subprocess, loops
    subprocess.run('git rev-parse HEAD; nvidia-smii', shell=True)
    loops.plain(steps=5)
earlier_program_crashed:
  run: python -c 'import ctypes; ctypes.string_at(0)'; python train.py
  train: |
    import loops
    loops.plain(steps=5)
bar_after_caught_import:
  train: |
    import time, traceback, tqdm
    try:
        import apex
    except ImportError:
        traceback.print_exc()
    for _ in tqdm.trange(20):
        time.sleep(0.1)
torchrun_restarted:
  run: torchrun --max-restarts 1 train.py
  train: |
    import os, loops
    if os.environ['TORCHELASTIC_RESTART_COUNT'] == '0':
        os.kill(os.getpid(), 9)
    loops.plain(steps=5)
ddp:
  run: torchrun --nproc_per_node 2 train.py
  train: |
    import loops
    loops.ddp(lambda step, rank: None)
trainer:
  train: |
    import loops
    loops.trainer(lambda step, rank: None)
lightning:
  train: |
    import loops
    loops.lightning(lambda step, rank: None)
