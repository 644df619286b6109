"""Fits y = 3x + 1. In each step, every node computes a gradient on data of its own."""

import os
import random

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

ray.init()


@ray.remote
def own_number():
    return int(os.environ["TRAINSHED_RANK"]) + 1


@ray.remote
def gradient_and_loss(slope, intercept):
    xs = [random.uniform(-1, 1) for _ in range(64)]
    errors = [slope * x + intercept - (3 * x + 1) for x in xs]
    terms = [(2 * error * x, 2 * error, error**2) for error, x in zip(errors, xs)]  # noqa: B905
    return [sum(column) / len(xs) for column in zip(*terms)]  # noqa: B905


def on_each_node(task, *arguments):
    """If a node is lost meanwhile, Ray runs its task on another."""
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"]]
    places = [NodeAffinitySchedulingStrategy(node, soft=True) for node in nodes]
    return ray.get([task.options(scheduling_strategy=place).remote(*arguments) for place in places])


numbers = on_each_node(own_number)
print(f"the sum of 1..{len(numbers)} over the nodes is {sum(numbers)}")
slope = intercept = 0.0
for step in range(1, 61):
    results = on_each_node(gradient_and_loss, slope, intercept)
    by_slope, by_intercept, loss = (sum(each[n] for each in results) / len(results) for n in range(3))
    slope, intercept = slope - 0.3 * by_slope, intercept - 0.3 * by_intercept
    if step % 10 == 0:
        print(f"step={step} loss={loss:.6f}")
print(f"y = {slope:.2f}x + {intercept:.2f}")
