"""Train a small classifier with DistributedDataParallel. Start it with torchrun; it needs no data set."""

import argparse
import os
import signal
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

FEATURES, CLASSES, BATCH = 32, 4, 256


def save(checkpoint, model, optimizer, step):
    # Renaming leaves the previous checkpoint whole if the instance dies while it writes.
    partial = checkpoint.with_suffix(".partial")
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, partial)
    partial.replace(checkpoint)


def resume(checkpoint, model, optimizer):
    """Rank 0 reads and shares, since the other ranks may not see the same folder. Returns the step."""
    shared = [torch.load(checkpoint, "cpu") if dist.get_rank() == 0 and checkpoint.exists() else None]
    dist.broadcast_object_list(shared)
    if shared[0] is None:
        return 0
    model.load_state_dict(shared[0]["model"])
    optimizer.load_state_dict(shared[0]["optimizer"])
    print(f"rank {dist.get_rank()} resumes from step {shared[0]['step']}")
    return shared[0]["step"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600, help="the step to train up to")
    steps = parser.parse_args().steps

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    rank, world = dist.get_rank(), dist.get_world_size()
    ranks = torch.tensor(rank + 1, device=device)
    dist.all_reduce(ranks)
    print(f"rank {rank} of {world} on {device}: all-reduce of 1..{world} gives {ranks.item()}")

    torch.manual_seed(0)
    teacher = torch.randn(FEATURES, CLASSES, device=device)
    model = nn.Sequential(nn.Linear(FEATURES, 128), nn.ReLU(), nn.Linear(128, CLASSES)).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    checkpoint = Path(os.environ.get("OUTPUT_DIR", ".")) / "checkpoint.pt"
    step = resume(checkpoint, model, optimizer)
    parallel = DistributedDataParallel(model)

    stop_signals = []
    signal.signal(signal.SIGTERM, lambda number, frame: stop_signals.append(number))
    while step < steps:
        step += 1
        torch.manual_seed(step * world + rank)
        inputs = torch.randn(BATCH, FEATURES, device=device)
        labels = (inputs @ teacher).argmax(1)
        outputs = parallel(inputs)
        loss = nn.functional.cross_entropy(outputs, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

        # The stop request travels with the figures, so that all ranks leave after the same step.
        right = (outputs.argmax(1) == labels).float().mean()
        figures = torch.tensor([loss.item(), right.item(), len(stop_signals)], device=device)
        dist.all_reduce(figures)
        mean_loss, mean_right, stopping = (figures / world).tolist()
        if rank == 0 and step % 10 == 0:
            print(f"step={step} loss={mean_loss:.4f} accuracy={mean_right:.3f}")
        if rank == 0 and (stopping or step % 100 == 0 or step == steps):
            save(checkpoint, model, optimizer, step)
            print(f"saved step {step} to {checkpoint}")
        if stopping:
            break
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
