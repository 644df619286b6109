"""Records events/NAME/ with a real writer, and in events/NAME.json what TensorBoard itself reads there.

Run `python record_events.py NAME...` with a Python that has TensorBoard and that writer.
"""

import json
import shutil
import socket
import sys
from pathlib import Path

EVENTS = Path(__file__).parent / "events"
socket.gethostname = lambda: "worker-0"  # It is part of each file's name.


def by_hand(writer):
    import numpy as np

    for step in range(0, 50, 10):
        writer.add_scalar("Loss/train", 1 / (step + 1), step)
        writer.add_histogram("weights", np.arange(5), step, max_bins=2)
        writer.add_scalars("accuracy", {"top1": step / 100, "top5": step / 50}, step)
    writer.add_text("notes", "no scalar")
    writer.add_image("picture", np.zeros((3, 2, 2)))


def torch(folder):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(folder) as writer:
        by_hand(writer)
        writer.add_scalar("precise", 0.1234567890123, 2**40, new_style=True, double_precision=True)
        writer.add_scalar("as tensor", 0.5, 3, new_style=True)


def tensorboardx(folder):
    from tensorboardX import SummaryWriter

    with SummaryWriter(folder) as writer:
        by_hand(writer)


def lightning(folder):
    import lightning
    import torch

    class Model(lightning.LightningModule):
        def __init__(self, rate=0.1):
            super().__init__()
            self.save_hyperparameters({"rate": rate})
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch, _index):
            self.log("train_loss", loss := self.layer(batch).square().mean())
            return loss

        def validation_step(self, batch, _index):
            self.log("val_loss", self.layer(batch).square().mean())

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    data = torch.utils.data.DataLoader(torch.ones(8, 1))
    trainer = lightning.Trainer(
        default_root_dir=folder, max_epochs=2, log_every_n_steps=4, enable_checkpointing=False
    )
    trainer.fit(Model(), data, data)


def trainer(folder):
    import torch
    from transformers import Trainer, TrainingArguments

    class Model(torch.nn.Linear):
        def forward(self, x, labels):
            return {"loss": (super().forward(x) - labels).square().mean()}

    data = [{"x": torch.ones(1), "labels": torch.ones(1)}] * 16
    steps = {"max_steps": 20, "logging_steps": 5, "eval_steps": 10, "eval_strategy": "steps"}
    arguments = TrainingArguments(folder, report_to="tensorboard", save_strategy="no", **steps)
    Trainer(Model(1, 1), arguments, train_dataset=data, eval_dataset=data).train()


def keras(folder):
    import keras
    import numpy as np

    model, data = keras.Sequential([keras.layers.Dense(1)]), np.ones((8, 1))
    model.compile("sgd", "mse")
    callback = keras.callbacks.TensorBoard(folder, write_graph=False)
    model.fit(data, data, epochs=3, validation_data=(data, data), callbacks=[callback])


def as_tensorboard_reads(folder):
    from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
    from tensorboard.util.tensor_util import make_ndarray

    runs = EventMultiplexer().AddRunsFromDirectory(str(folder)).Reload()
    return [
        [tag, [[each.step, make_ndarray(each.tensor_proto).item()] for each in runs.Tensors(run, tag)]]
        for run, tags in sorted(runs.PluginRunToTagToContent("scalars").items())
        for tag in tags
    ]


if __name__ == "__main__":
    for name in sys.argv[1:]:
        shutil.rmtree(EVENTS / name, ignore_errors=True)
        globals()[name](str(EVENTS / name))
        for path in [each for each in (EVENTS / name).rglob("*") if each.is_file()]:
            if "tfevents" not in path.name:
                path.unlink()
        (EVENTS / f"{name}.json").write_text(json.dumps(as_tensorboard_reads(EVENTS / name)) + "\n")
