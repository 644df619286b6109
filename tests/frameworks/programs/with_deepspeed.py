import argparse

import deepspeed
import torch

deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # It would need a compiler.
parser = argparse.ArgumentParser()
parser.add_argument("--local_rank", type=int)
parser.add_argument("--stage", type=int)
arguments = parser.parse_args()
config = {
    "train_micro_batch_size_per_gpu": 16,
    "zero_optimization": {"stage": arguments.stage, "reduce_bucket_size": 64, "allgather_bucket_size": 64},
    "zero_allow_untested_optimizer": True,
}
line = torch.nn.Linear(1, 1)
optimizer = torch.optim.SGD(line.parameters(), lr=0.3)
engine, *_ = deepspeed.initialize(model=line, optimizer=optimizer, config=config)
x = torch.linspace(-1, 1, 16, device=engine.device).reshape(-1, 1)
y = 3 * x + 1 + (-1) ** engine.global_rank
for _ in range(60):
    engine.backward(torch.nn.functional.mse_loss(engine(x), y))
    engine.step()
print(f"{engine.world_size} processes: y = {line.weight.item():.2f}x + {line.bias.item():.2f}\n", end="")
torch.distributed.destroy_process_group()
