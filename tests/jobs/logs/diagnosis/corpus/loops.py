"""Small training loops for the cases. Each calls `fault(step, rank)` at every step."""

import os
import time
from datetime import timedelta

NODE = int(os.environ["NODE_RANK"])


def plain(fault=lambda step, rank: None, steps=40, pause=0.05):
    for step in range(1, steps + 1):
        fault(step, NODE)
        print(f"step={step} loss={2 / step:.3f}")
        time.sleep(pause)


def ddp(fault, timeout=120):
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    group = dist.new_group(timeout=timedelta(seconds=timeout))
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1), process_group=group)
    for step in range(1, 21):
        fault(step, dist.get_rank())
        loss = model(torch.randn(8, 4)).square().mean()
        loss.backward()
        if dist.get_rank() == 0:
            print(f"step={step} loss={loss:.3f}")
        time.sleep(0.05)
    dist.destroy_process_group()


def trainer(fault):
    import torch
    import transformers

    class Fault(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            fault(state.global_step, args.process_index)

    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=1, vocab_size=16)
    data = [{"input_ids": each, "labels": each} for each in torch.randint(16, (64, 8))]
    args = transformers.TrainingArguments("out", max_steps=12, logging_steps=2, use_cpu=True)
    model = transformers.GPT2LMHeadModel(config)
    transformers.Trainer(model, args, train_dataset=data, callbacks=[Fault()]).train()


def lightning(fault, **options):
    import lightning
    import torch

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch, index):
            fault(index + 1, self.global_rank)
            self.log("loss", loss := self.layer(batch).square().mean(), prog_bar=True)
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    data = torch.utils.data.DataLoader(torch.randn(80, 4), 4)
    lightning.Trainer(max_epochs=1, accelerator="cpu", logger=False, **options).fit(Model(), data)
