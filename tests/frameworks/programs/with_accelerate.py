import torch
from accelerate import Accelerator

accelerator = Accelerator()
line = torch.nn.Linear(1, 1)
model, optimizer = accelerator.prepare(line, torch.optim.SGD(line.parameters(), lr=0.3))
x = torch.linspace(-1, 1, 16, device=accelerator.device).reshape(-1, 1)
y = 3 * x + 1 + (-1) ** accelerator.process_index
for _ in range(60):
    optimizer.zero_grad()
    accelerator.backward(torch.nn.functional.mse_loss(model(x), y))
    optimizer.step()
print(
    f"{accelerator.num_processes} processes: y = {line.weight.item():.2f}x + {line.bias.item():.2f}\n", end=""
)
accelerator.end_training()
