shapes:
  expect: [0, exception, shapes cannot be multiplied]
  train: import torch; torch.nn.Linear(4, 1)(torch.ones(2, 3))
loader_worker_raises:
  expect: [0, exception, "ValueError: bad sample"]
  train: |
    import torch
    def collate(batch):
        raise ValueError("bad sample")
    list(torch.utils.data.DataLoader(range(4), num_workers=1, collate_fn=collate))
loader_worker_killed:
  expect: [0, process_killed, memory]
  train: |
    import os, torch
    list(torch.utils.data.DataLoader(range(4), num_workers=1, collate_fn=lambda batch: os.kill(os.getpid(), 9)))
loader_bus_error:
  expect: [0, shared_memory, /dev/shm]
  train: |
    import os, signal, torch
    fault = lambda batch: os.kill(os.getpid(), signal.SIGBUS)
    list(torch.utils.data.DataLoader(range(4), num_workers=1, collate_fn=fault))
port_taken:
  expect: [0, port_taken, port]
  train: |
    import os, socket, torch.distributed as dist
    holder = socket.create_server(("", int(os.environ["MASTER_PORT"])))
    dist.init_process_group("gloo", rank=0, world_size=1)
nobody_joins:
  expect: [0, rendezvous, join]
  train: |
    import datetime, torch.distributed as dist
    dist.init_process_group("gloo", rank=0, world_size=2, timeout=datetime.timedelta(seconds=3))
spawn_raises:
  expect: [0, exception, "ValueError: bad batch"]
  train: |
    import torch.multiprocessing
    def work(rank):
        raise ValueError("bad batch")
    if __name__ == "__main__":
        torch.multiprocessing.spawn(work)
spawn_segfault:
  expect: [0, segfault, segmentation fault]
  train: |
    import ctypes, torch.multiprocessing
    def work(rank):
        ctypes.string_at(0)
    if __name__ == "__main__":
        torch.multiprocessing.spawn(work)
torchrun_killed:
  expect: [0, process_killed, memory]
  run: torchrun train.py
  train: import os; os.kill(os.getpid(), 9)
torchrun_exit_message:
  expect: [0, exit_message, config error]
  run: torchrun train.py
  train: import sys, loops; loops.plain(steps=3); sys.exit("config error")
torchrun_arguments:
  expect: [0, arguments, unrecognized arguments]
  run: torchrun --nproc_per_node 2 train.py --lrr 1
  train: import argparse; argparse.ArgumentParser().parse_args()
torchrun_every_process_raises:
  expect: [0, missing_module, peft_x]
  run: torchrun --nproc_per_node 3 train.py
  train: import peft_x
torchrun_one_of_two_processes:
  expect: [0, exception, ZeroDivisionError]
  run: torchrun --nproc_per_node 2 train.py
  train: |
    import loops; loops.ddp(lambda step, rank: (step, rank) == (5, 1) and 1 / 0)
torchrun_one_of_two_processes_segfaults:
  expect: [0, segfault, segmentation fault]
  run: torchrun --nproc_per_node 2 train.py
  train: |
    import ctypes, loops; loops.ddp(lambda step, rank: (step, rank) == (5, 1) and ctypes.string_at(0))
torchrun_one_of_two_processes_exits:
  expect: [0, exit_message, no shards left]
  run: torchrun --nproc_per_node 2 train.py
  train: |
    import sys, loops; loops.ddp(lambda step, rank: (step, rank) == (5, 1) and sys.exit("no shards left"))
caught_import_and_value_error:
  expect: [1, exception, ValueError]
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
            raise ValueError("bad batch")
    loops.ddp(fault)
peer_sleeps:
  expect: [1, unresponsive, did not arrive]
  instances: 2
  run: torchrun train.py
  train: |
    import time, loops; loops.ddp(lambda step, rank: (step, rank) == (5, 1) and time.sleep(600), timeout=6)
peer_survives_an_error_and_sleeps:
  expect: [1, unresponsive, did not arrive]
  instances: 2
  run: torchrun train.py
  train: |
    import time, traceback, loops
    def fault(step, rank):
        if (step, rank) == (5, 1):
            try:
                open("/data/shard")
            except OSError:
                traceback.print_exc()
                time.sleep(600)
    loops.ddp(fault, timeout=6)
one_of_three_sleeps:
  expect: [2, unresponsive, did not arrive]
  instances: 3
  run: torchrun train.py
  train: |
    import time, loops; loops.ddp(lambda step, rank: (step, rank) == (5, 2) and time.sleep(600), timeout=8)
peer_killed:
  expect: [1, process_killed, memory]
  instances: 2
  run: torchrun train.py
  train: |
    import os, loops; loops.ddp(lambda step, rank: (step, rank) == (5, 1) and os.kill(os.getpid(), 9))
peer_leaves_early:
  expect: [1, left_early, ended]
  instances: 2
  run: RANK=$NODE_RANK WORLD_SIZE=2 python train.py
  train: |
    import os, loops; loops.ddp(lambda step, rank: (step, rank) == (5, 1) and os._exit(0))
peer_raises_and_hangs_at_exit:
  expect: [1, exception, ZeroDivisionError]
  instances: 2
  run: torchrun train.py
  train: |
    import atexit, time, loops
    if loops.NODE == 1:
        atexit.register(time.sleep, 600)
    loops.ddp(lambda step, rank: (step, rank) == (5, 1) and 1 / 0, timeout=6)
leader_raises:
  expect: [0, missing_file, /no/model.pt]
  instances: 2
  run: torchrun train.py
  train: |
    import loops; loops.ddp(lambda step, rank: (step, rank) == (5, 0) and open("/no/model.pt"))
peer_fails_before_joining:
  expect: [1, missing_module, peft_x]
  instances: 2
  run: torchrun train.py
  train: |
    import loops; loops.NODE and __import__("peft_x"); loops.ddp(lambda step, rank: None)
trainer_raises:
  expect: [0, exception, ZeroDivisionError]
  train: |
    import loops; loops.trainer(lambda step, rank: step == 7 and 1 / 0)
trainer_peer_raises:
  expect: [1, exception, ZeroDivisionError]
  instances: 2
  run: torchrun train.py
  train: |
    import loops; loops.trainer(lambda step, rank: (step, rank) == (7, 1) and 1 / 0)
trainer_exit_message:
  expect: [0, exit_message, the budget is used up]
  train: |
    import sys, loops; loops.trainer(lambda step, rank: step == 7 and sys.exit("the budget is used up"))
lightning_raises:
  expect: [0, exception, ZeroDivisionError]
  train: |
    import loops; loops.lightning(lambda step, rank: step == 7 and 1 / 0)
lightning_peer_raises:
  expect: [1, exception, ZeroDivisionError]
  instances: 2
  train: |
    import loops; loops.lightning(lambda step, rank: (step, rank) == (7, 1) and 1 / 0, num_nodes=2, devices=1, strategy="ddp")
lightning_child_killed:
  expect: [0, process_killed, memory]
  train: |
    import os, time, loops
    fault = lambda step, rank: step == 7 and (os.kill(os.getpid(), 9) if rank else time.sleep(30))
    loops.lightning(fault, devices=2, strategy="ddp")
accelerate_raises:
  expect: [0, exception, "ValueError: bad batch"]
  run: accelerate launch --cpu train.py
  train: raise ValueError("bad batch")
accelerate_killed:
  expect: [0, process_killed, memory]
  run: accelerate launch --cpu train.py
  train: import os; os.kill(os.getpid(), 9)
deepspeed_raises:
  expect: [0, exception, "ValueError: bad batch"]
  run: deepspeed train.py
  train: raise ValueError("bad batch")
deepspeed_killed:
  expect: [0, process_killed, memory]
  run: deepspeed train.py
  train: import os; os.kill(os.getpid(), 9)
