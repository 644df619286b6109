"""Trains for 60 steps, and saves only on SIGTERM. A first attempt waits for that at step $PAUSE_AT."""

import os
import signal
import time
from pathlib import Path

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
torch.manual_seed(0)
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
checkpoint, step, pause_at = (
    Path(os.environ["OUTPUT_DIR"]) / "state.pt",
    0,
    int(os.environ.get("PAUSE_AT", -1)),
)
if checkpoint.exists():
    weights, moments, step = torch.load(checkpoint)
    model.load_state_dict(weights)
    optimizer.load_state_dict(moments)
    pause_at = -1
print("from step", step)
parallel, signals = torch.nn.parallel.DistributedDataParallel(model), []
signal.signal(signal.SIGTERM, lambda number, _frame: signals.append(number))

while step < 60:
    if step == pause_at:
        print("paused")
        while not signals:
            time.sleep(0.1)
        print("saving")
        time.sleep(3)
        if dist.get_rank() == 0:
            torch.save((model.state_dict(), optimizer.state_dict(), step), checkpoint)
        dist.barrier()
        raise SystemExit
    step += 1
    torch.manual_seed(100 * step + dist.get_rank())
    inputs = torch.randn(32, 8)
    optimizer.zero_grad()
    (parallel(inputs).squeeze() - inputs.sum(1)).square().mean().backward()
    optimizer.step()
print("weights", model.weight.tolist())
dist.destroy_process_group()
