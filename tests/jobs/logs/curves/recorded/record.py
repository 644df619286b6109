"""Trains tiny models to record what real trainers print: `python record.py NAME > NAME.log 2>&1`.

The Lightning runs log their own step as the loss, so each point shows where it belongs.
"""

import sys
import time
import warnings

import torch

warnings.simplefilter("ignore")


def lightning(bar):
    import lightning
    from lightning.pytorch import callbacks

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch, index):
            time.sleep(0.03)
            self.log("train_loss", self.global_step + 1.0, prog_bar=True)
            return self.layer(batch).square().mean()

        def validation_step(self, batch, index):
            time.sleep(0.03)
            self.log("val_loss", float(self.global_step), prog_bar=True)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    train, val = (torch.utils.data.DataLoader(torch.randn(rows, 4), 4) for rows in (80, 12))
    bars = [callbacks.TQDMProgressBar()] if bar == "tqdm" else []
    options = {"logger": False, "enable_checkpointing": False, "enable_model_summary": False}
    lightning.Trainer(max_epochs=5, accelerator="cpu", callbacks=bars, **options).fit(Model(), train, val)


def trainer(start):
    import transformers

    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=1, vocab_size=16)
    data = [{"input_ids": each, "labels": each} for each in torch.randint(16, (64, 8))]
    args = transformers.TrainingArguments(
        "out",
        max_steps=20,
        logging_steps=2,
        save_steps=10,
        eval_strategy="steps",
        eval_steps=10,
        use_cpu=True,
        disable_tqdm=start == "quiet",
    )
    model = transformers.GPT2LMHeadModel(config)
    run = transformers.Trainer(model, args, train_dataset=data, eval_dataset=data[:24])
    run.train("out/checkpoint-10" if start == "resumed" else None)


def keras(verbose):
    import keras

    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    x, y = torch.randn(80, 4), torch.randn(80, 1)
    model.fit(x, y, batch_size=4, epochs=3, validation_data=(x, y), verbose=int(verbose))
    model.evaluate(x, y, batch_size=16, verbose=int(verbose))


program, variant = sys.argv[1].split("-")
globals()[program](variant)
