import os

import lightning
import torch


class Line(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(1, 1)

    def training_step(self, batch):
        (x,) = batch
        loss = torch.nn.functional.mse_loss(self.linear(x), 3 * x + 1 + (-1) ** self.global_rank)
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.3)


data = torch.utils.data.TensorDataset(torch.linspace(-1, 1, 16).reshape(-1, 1))
trainer = lightning.Trainer(
    max_epochs=60,
    strategy="ddp",
    devices=int(os.environ["NPROC_PER_NODE"]),
    num_nodes=int(os.environ["NNODES"]),
    use_distributed_sampler=False,
)
model = Line()
trainer.fit(model, torch.utils.data.DataLoader(data, batch_size=16))
line = model.linear
print(f"{trainer.world_size} processes: y = {line.weight.item():.2f}x + {line.bias.item():.2f}\n", end="")
