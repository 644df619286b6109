"""Teach a small neural network to tell two spirals apart. Needs only Python's standard library."""

import argparse
import json
import math
import os
import random
import signal
from pathlib import Path

HIDDEN = 24


def spirals(points, rng):
    for index in range(points):
        label = index % 2
        radius = rng.uniform(0.15, 1)
        angle = radius * 3.5 * math.pi + label * math.pi + rng.gauss(0, 0.15)
        yield 3 * radius * math.cos(angle), 3 * radius * math.sin(angle), label


def new_model(rng):
    # A hidden unit is [weight of x, weight of y, bias, weight in the output].
    return {"epoch": 0, "bias": 0.0, "units": [[rng.gauss(0, 1) for _ in range(4)] for _ in range(HIDDEN)]}


def forward(model, x, y):
    hidden = [math.tanh(unit[0] * x + unit[1] * y + unit[2]) for unit in model["units"]]
    logit = model["bias"] + sum(unit[3] * value for unit, value in zip(model["units"], hidden))  # noqa: B905
    return hidden, (1 + math.tanh(logit / 2)) / 2


def train_epoch(model, data, rate):
    """One pass of stochastic gradient descent. Returns the mean cross-entropy."""
    loss = 0.0
    for x, y, label in data:
        hidden, probability = forward(model, x, y)
        loss -= math.log(max(probability if label else 1 - probability, 1e-12))
        step = rate * (probability - label)
        model["bias"] -= step
        for index, unit in enumerate(model["units"]):
            back = step * unit[3] * (1 - hidden[index] ** 2)
            unit[0] -= back * x
            unit[1] -= back * y
            unit[2] -= back
            unit[3] -= step * hidden[index]
    return loss / len(data)


def accuracy(model, data):
    return sum(round(forward(model, x, y)[1]) == label for x, y, label in data) / len(data)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=60, help="how many more epochs to train")
    epochs = parser.parse_args().epochs

    rng = random.Random(0)
    train, test = list(spirals(1500, rng)), list(spirals(400, rng))
    checkpoint = Path(os.environ.get("OUTPUT_DIR", ".")) / "model.json"
    if checkpoint.exists():
        model = json.loads(checkpoint.read_text())
        print(f"Resuming after epoch {model['epoch']} from {checkpoint}")
    else:
        model = new_model(rng)

    stop_signals = []
    signal.signal(signal.SIGTERM, lambda number, frame: stop_signals.append(number))
    for _ in range(epochs):
        if stop_signals:
            break
        model["epoch"] += 1
        rate = 0.03 / (1 + model["epoch"] / 20)
        rng.shuffle(train)
        loss = train_epoch(model, train, rate)
        print(f"epoch={model['epoch']} loss={loss:.4f} accuracy={accuracy(model, test):.3f} lr={rate:.4f}")

    checkpoint.write_text(json.dumps(model))
    print(f"Saved the model of epoch {model['epoch']} to {checkpoint}")


if __name__ == "__main__":
    main()
