"""Lines as programs print them, and the points that they make."""

import re
from random import Random

import pytest

from jobs.logs.curves.tracker import Tracker
from tests.jobs.logs.curves.helpers import curves, job_that_printed, plotted, points, recorded
from tests.jobs.logs.helpers import make_job, put, writer_of

pytestmark = pytest.mark.django_db


def at(axis, x, **figures):
    return {name: (axis, [(x, y)]) for name, y in figures.items()}


def loss(axis, *pairs):
    return {"loss": (axis, list(pairs))}


def frame(label, count, total, figures):
    return f"\r{label}: {100 * count // total:3}%|██  | {count}/{total} [00:05<00:14, 3.1it/s, {figures}]"


ONE_LINE = {
    "loss=0.3": at("", 1, loss=0.3),
    "Step 20/1000, Loss: .3, Acc: 91.5%\r\n": at("step", 20, loss=0.3, acc=91.5),
    '{"step": 5, "train/loss": 3e-1, "lr": 1E-4}': at("step", 5, lr=1e-4, **{"train/loss": 0.3}),
    "{'loss': 1.5, 'learning_rate': 5e-05, 'epoch': 0.25}": at("epoch", 0.25, loss=1.5, learning_rate=5e-5),
    "{'eval_loss': '0.7', 'epoch': '1'}": at("epoch", 1, eval_loss=0.7),
    "step 0: train loss 4.2, val loss 4.3": at("step", 0, train_loss=4.2, val_loss=4.3),
    "Epoch 3, train loss: 0.31, val acc: 91.5%": at("epoch", 3, train_loss=0.31, val_acc=91.5),
    " iteration   10/   1000 | learning rate: 6.0E-05 | lm loss: 7.9E+00 | loss scale: 65536.0 |": at(
        "step", 10, learning_rate=6e-5, loss=7.9
    ),
    "step 4 | aux loss: 0.1 | lm loss: 2": at("step", 4, aux_loss=0.1, loss=2),
    "\x1b[32mloss: \x1b[0m 2.5  tps: 12,345": at("", 1, loss=2.5, tps=12345),
    "1234.5 samples/s 3 tokens/sec=900": at("", 1, **{"samples/s": 1234.5, "tokens/sec": 900}),
    "loss=tensor(0.25, grad_fn=<Mean>)": at("", 1, loss=0.25),
    "epoch 3 损失：0.5": at("epoch", 3, 损失=0.5),
    "第 7 步 损失：0.5": at("step", 7, 损失=0.5),
    "epoch: 1 step: 100, loss is 2.4": at("step", 100, loss=2.4),
    "Epoch:[  1/  2], step:[    2/ 1000], loss: 1.5": at("step", 2, loss=1.5),
    "Test set: Average loss: 0.04, Accuracy: 9800/10000": at("", 1, test_loss=0.04, test_accuracy=0.98),
    "Epoch 2 | Train: loss 0.5 | Val: loss 0.6 acc 0.8": at("epoch", 2, loss=0.5, val_loss=0.6, val_acc=0.8),
    "validation loss at iteration 500 | lm loss value: 5.5E+00 | lm loss PPL: 2.4E+02 |": at(
        "step", 500, validation_loss=5.5
    ),
    "[eval] step 500/1000 loss=2": at("step", 500, eval_loss=2),
    "INFO test.py:12 /data/val/ step=3 loss=2": at("step", 3, loss=2),
    "mmengine - INFO - Iter(train) [ 50/160000]  lr: 1.0e-02  loss: 0.5": at("step", 50, lr=0.01, loss=0.5),
    "Epoch(train) [1][ 50/150]  eta: 0:10:00  loss: 0.5": at("step", 50, loss=0.5),
    "Epoch(train)  [3][ 50/150]  loss: 0.5": at("step", 350, loss=0.5),
    "Epoch(val) [3][20/20]    accuracy/top1: 80.5": at("epoch", 3, **{"val_accuracy/top1": 80.5}),
    "Train: 2 [  50/1251 (  4%)]  Loss: 6.9 (6.95)  LR: 1.0e-05": at("step", 2552, loss=6.9, lr=1e-5),
    "Epoch: [0][ 10/5005]\tLoss 6.9e+00 (7.0e+00)": at("step", 10, loss=6.9),
    "Epoch [1/5], Step [100/600], Loss: 0.5": at("step", 100, loss=0.5),
    "| epoch   1 |   200/ 2983 batches | ms/batch 14.5 | loss  7.6": at("step", 200, loss=7.6),
    "Train Epoch: 2 [15000/60000 (25%)]\tLoss: 0.5": at("epoch", 1.25, loss=0.5),
    "12/60 - 1s - loss: 0.5 - accuracy: 0.8": at("step", 12, loss=0.5, accuracy=0.8),
    " 12/60 [=====>....] - ETA: 0s - loss: 0.5": at("step", 12, loss=0.5),
    "16it [00:05,  3.1it/s, loss=0.5]": at("step", 16, loss=0.5),
    frame("Epochs", 3, 10, "loss=0.5"): at("epoch", 3, loss=0.5),
    frame("Training", 3, 10, "loss=0.5, step=300"): at("step", 300, loss=0.5),
}
SEVERAL_LINES = {
    "a bar's last frame": (
        frame("Steps", 16, 60, "step_loss=1.5") + frame("Steps", 16, 60, "step_loss=1.26"),
        at("step", 16, step_loss=1.26),
    ),
    "a value that stays in a bar": (
        "".join(
            frame("Train", count, 9, f"loss={y}") for count, y in ((1, 4), (2, 4), (3, 4), (3, 2), (4, 2))
        ),
        loss("step", (1, 4), (3, 2)),
    ),
    "a test under a heading": (
        "Epoch 1\n-----\nloss: 2.3  [ 15000/60000]\nTest Error: \n Accuracy: 45%, Avg loss: 2.1\n",
        at("epoch", 0.25, loss=2.3) | at("epoch", 1, test_loss=2.1, test_accuracy=45),
    ),
    "a best result": ("val Acc: 0.8\nBest val Acc: 0.9\n", at("", 1, val_acc=0.8, best_val_acc=0.9)),
    "batches": ("Epoch 1, Batch 1, Loss: 3\nEpoch 1, Batch 2, Loss: 2\n", loss("step", (1, 3), (2, 2))),
    "Trainer's bar is yet to be redrawn": (
        "\r 10%|█ | 10/100 [00:01<00:09, 1it/s]\r  \r{'loss': 2.0, 'epoch': 0.1}\n",
        loss("step", (10, 2)),
    ),
    "Keras repeats a result": (
        "".join(f"Epoch {epoch}/2\n9/9 - 1s - val_loss: 2\n" for epoch in (1, 2)),
        {"val_loss": ("step", [(9, 2), (18, 2)])},
    ),
    "an epoch, and then bars that name none": (
        "epoch 1 step 9 loss 3\n"
        + "".join(frame("Train", n, 5, f"{key}={n}") for key, n in (("lr", 2), ("loss", 1))),
        loss("", (1, 3), (2, 1)) | at("step", 2, lr=2),
    ),
    "settings": ("Namespace(lr=0.1)\nstep=1 loss=1.9 lr=0.001\n", at("step", 1, loss=1.9, lr=0.001)),
    "settings on lines of their own": (
        "lr: 0.1\nlr: 0.1\n{'lr': 0.3, 'steps': 9}\nloss=1.9 lr=0.001\n",
        at("", 1, loss=1.9, lr=0.001),
    ),
    "a learning rate that changes": ("lr=3\nlr=2\nlr=1\n", {"lr": ("", [(1, 3), (2, 2), (3, 1)])}),
    "summaries of epochs": (
        "step=1 loss=3\nstep=2 loss=2\nepoch 1 done, mean loss 2.5\n",
        loss("step", (1, 3), (2, 2)) | {"loss (epoch)": ("epoch", [(1, 2.5)])},
    ),
    "steps that start again": (
        "".join(f"epoch: {epoch} step: {step}, loss is 2\n" for epoch in (1, 2) for step in (1, 2)),
        loss("step", (1, 2), (2, 2), (3, 2), (4, 2)),
    ),
    "steps that go on": (
        "epoch 1 step 5/20 loss 2\nepoch 2 step 15/20 loss 1\n",
        loss("step", (5, 2), (15, 1)),
    ),
    "steps that go on, in MindSpore's words": (
        "epoch: 1 step: 5, loss is 2\nepoch: 2 step: 15, loss is 1\n",
        loss("step", (5, 2), (15, 1)),
    ),
    "epochs from 0": ("Epoch: [0][5/10] Loss 2\nEpoch: [1][5/10] Loss 1\n", loss("step", (5, 2), (15, 1))),
    "a new bar for each epoch": (
        "".join(frame("Train", count, 2, f"loss={y}") for count, y in ((1, 4), (2, 3), (1, 2), (2, 1))),
        loss("step", (1, 4), (2, 3), (3, 2), (4, 1)),
    ),
    "an evaluation's batches": (
        "Train: 0 [9/10] Loss: 3.0 (3.5)\nTest: [0/5] Loss: 9.0 (9.0)\nTest: [4/5] Loss: 1.0 (2.5)\n",
        at("step", 9, loss=3) | at("epoch", 0, test_loss=2.5),
    ),
    "an evaluation's bar": (
        "".join(frame("Validating", count, 2, f"loss={y}") for count, y in ((1, 4), (2, 3), (1, 2), (2, 1))),
        {"validation_loss": ("", [(1, 3), (2, 1)])},
    ),
    "a line printed behind a bar": (frame("Data", 1, 9, "x=1") + "step=70 loss=2\n", at("step", 70, loss=2)),
    "several processes": (
        "step=1 loss=1\nstep=1 loss=3\nstep=2 loss=5\nstep=1 loss=4\n",
        loss("step", (1, 3), (2, 5)),
    ),
    "labelled processes": (
        "[rank0] step=1 loss=1\n[rank0] step=2 loss=2\n[rank1] step=1 loss=7\n",
        loss("step", (1, 1), (2, 2)),
    ),
    "steps in no order": ("step=1 loss=1\nstep=2 loss=2\nstep=1 loss=3\n", loss("", (1, 1), (2, 2), (3, 3))),
    "reports within an epoch": ("epoch=1 loss=1\nepoch=1 loss=2\n", loss("", (1, 1), (2, 2))),
}


@pytest.mark.parametrize("line", ONE_LINE)
def test_a_figure_is_plotted_at_the_place_that_its_line_gives(line):
    assert plotted(line) == ONE_LINE[line]


@pytest.mark.parametrize("case", SEVERAL_LINES)
def test_lines_are_read_together(case):
    text, expected = SEVERAL_LINES[case]
    assert plotted(text) == expected


@pytest.mark.parametrize(
    "line",
    [
        'File "loss.py", line 10',
        "loss_scale=65536 lr_warmup_steps=100 gradient_accumulation_steps=4 min_lr=0.1 aux_loss_coef=0.01",
        "glossary=3 accelerate 1.2.3 access: 403",
        "the loss information",
        "loss 12:30:01",
        "loss=" * 20_000,
        "Namespace(epoch=3, lr=0.1, loss=2)",
        "Training for 10 epochs with lr=0.1, step=30",
        "TrainConfig(lr=0.1, step=30)",
        "config: {'lr': 0.1, 'epoch': 10}",
        "+ python train.py lr=0.1 step=100",
        "  learning_rate ........ 0.1\n  learning rate = 0.1",
        "Saved epoch=3,val_loss=0.25.ckpt",
    ],
    ids=lambda line: line[:20],
)
def test_other_lines_give_no_point(line):
    assert plotted(line) == {}


def test_the_users_own_keys_are_found_whatever_their_case():
    found = curves(job_that_printed("grad norm: 2\nREWARD=-1.5\nother=3\n"), keys=" Grad Norm,reward")

    assert {name: curve["last"] for name, curve in found.items()} == {"grad_norm": 2, "reward": -1.5}


def test_nan_is_reported_but_not_plotted():
    curve = curves(job_that_printed("loss=1\nloss=nan\n"))["loss"]

    assert (curve["last"], points(curve)) == ("nan", [(1, 1)])


def test_an_epoch_of_unknown_length_is_said_to_be_estimated():
    text = "".join(f"epoch: {epoch} step: {step}, loss is 2\n" for epoch in (1, 2) for step in (100, 200))
    curve = curves(job_that_printed(text))["loss"]

    assert (curve["series"][0]["x"], curve["notes"]) == ([100, 200, 300, 400], ["estimated"])


@pytest.mark.parametrize("bar", ["rich", "tqdm"])
def test_lightning_gives_a_point_for_each_step_and_validation(bar):
    assert plotted(recorded(f"lightning-{bar}")) == {
        "train_loss": ("step", [(step, step) for step in range(1, 101)]),
        "val_loss": ("step", [(step, step) for step in range(20, 101, 20)]),
    }


@pytest.mark.parametrize(
    ("name", "axis", "steps", "evaluations"),
    [
        ("first", "step", range(2, 21, 2), [10, 20]),
        ("resumed", "step", range(12, 21, 2), [20]),
        ("quiet", "epoch", [step / 8 for step in range(2, 21, 2)], [1.25, 2.5]),
    ],
)
def test_trainers_lines_take_their_step_from_its_bar(name, axis, steps, evaluations):
    found = curves(job_that_printed(recorded(f"trainer-{name}")))

    assert (found["loss"]["axis"], found["loss"]["series"][0]["x"]) == (axis, list(steps))
    assert found["eval_loss"]["series"][0]["x"] == evaluations


@pytest.mark.parametrize(("verbose", "steps"), [(1, [1, 14, 20, 21, 33, 40, 41, 55, 60]), (2, [20, 40, 60])])
def test_keras_counts_on_over_its_epochs(verbose, steps):
    found = curves(job_that_printed(recorded(f"keras-{verbose}")))

    assert found["loss"]["series"][0]["x"] == steps
    assert found["val_loss"]["series"][0]["x"] == [20, 40, 60]
    assert found["eval_loss"]["series"][0]["y"] == [found["val_loss"]["last"]]


@pytest.mark.parametrize("name", ["lightning-rich", "lightning-tqdm", "trainer-first", "keras-1"])
def test_the_points_do_not_depend_on_how_the_output_arrived(name):
    text, random, writer = recorded(name), Random(0), writer_of(job := make_job())
    start = 0
    while start < len(text):
        put(writer, text[start : (start := start + random.randint(1, 400))])
        tracker = Tracker(writer.directory)
        tracker.catch_up()
        tracker.save()

    assert {name: (each["axis"], points(each)) for name, each in curves(job).items()} == plotted(text)


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_lines_gives_curves_whose_x_rises(seed):
    random = Random(seed)
    texts = [*ONE_LINE, *(text for text, _ in SEVERAL_LINES.values()), "step=1 other_loss=nan"]
    text = "\n".join(random.sample(texts, random.randint(2, 30)))
    odd = ["0", "nan", "1e300", "9" * 15, "9" * 400, "-1", "2"]
    text = re.sub(r"\d+", lambda found: random.choice(odd) if random.random() < 0.1 else found[0], text)
    job = job_that_printed(text)

    for name, curve in curves(job).items():
        assert curve["series"][0]["x"] == sorted(set(curve["series"][0]["x"]))
        assert points(curves(job, name=name, start=-1e300)[name]) == points(curve)
