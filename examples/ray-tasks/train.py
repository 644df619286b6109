"""Fits y = 3x + 1. In each step, every node computes a gradient on data of its own."""

import os
import random

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

ray.init()


def means(rows):
    return [sum(row[column] for row in rows) / len(rows) for column in range(len(rows[0]))]


@ray.remote
def own_number():
    return int(os.environ["TRAINSHED_RANK"]) + 1


@ray.remote
def gradient_and_loss(slope, intercept):
    xs = [random.uniform(-1, 1) for _ in range(64)]
    errors = [(x, slope * x + intercept - (3 * x + 1)) for x in xs]
    return means([(2 * error * x, 2 * error, error**2) for x, error in errors])


def on_each_node(task, *arguments):
    """If a node is lost meanwhile, Ray runs its task on another."""
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"]]
    places = [NodeAffinitySchedulingStrategy(node, soft=True) for node in nodes]
    return ray.get([task.options(scheduling_strategy=place).remote(*arguments) for place in places])


numbers = on_each_node(own_number)
print(f"the sum of 1..{len(numbers)} over the nodes is {sum(numbers)}")
slope = intercept = 0.0
for step in range(1, 61):
    by_slope, by_intercept, loss = means(on_each_node(gradient_and_loss, slope, intercept))
    slope, intercept = slope - 0.3 * by_slope, intercept - 0.3 * by_intercept
    if step % 10 == 0:
        print(f"step={step} loss={loss:.6f}")
print(f"y = {slope:.2f}x + {intercept:.2f}")
