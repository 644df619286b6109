import torch
from transformers import Trainer, TrainingArguments


class Line(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(1, 1)

    def forward(self, x, labels):
        return {"loss": torch.nn.functional.mse_loss(self.linear(x), labels)}


arguments = TrainingArguments(
    "output",
    max_steps=120,
    per_device_train_batch_size=16,
    learning_rate=0.3,
    optim="sgd",
    lr_scheduler_type="constant",
    logging_steps=20,
    save_steps=60,
    report_to=[],
)
# One batch for each process holds all of the data, so a step must average over them to see the whole.
x = torch.linspace(-1, 1, 8 * arguments.world_size).reshape(-1, 1)
data = [{"x": each, "labels": 3 * each + 1 + offset} for each in x for offset in (1, -1)]
model = Line()
Trainer(model, arguments, train_dataset=data).train()
line = model.linear
print(f"{arguments.world_size} processes: y = {line.weight.item():.2f}x + {line.bias.item():.2f}\n", end="")
