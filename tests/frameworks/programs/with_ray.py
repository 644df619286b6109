"""Sums the ranks again and again, until a file appears. After SIGTERM it sums once more, as if to save."""

import os
import signal
import sys
import time
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

ray.init()
told_to_stop = []
signal.signal(signal.SIGTERM, lambda *_: told_to_stop.append(True))


@ray.remote(max_retries=0)
def number_and_name():
    return int(os.environ["TRAINSHED_RANK"]) + 1, os.environ["KUBERNETES_POD_NAME"]


def survey():
    places = [NodeAffinitySchedulingStrategy(each["NodeID"], False) for each in ray.nodes() if each["Alive"]]
    found = sorted(ray.get([number_and_name.options(scheduling_strategy=each).remote() for each in places]))
    return f"sum {sum(number for number, _ in found)} with {found[-1][1]}"


while not (told_to_stop or Path("/tmp/end").exists()):
    try:
        print(survey())
    except ray.exceptions.RayError as error:
        print(type(error).__name__)
    time.sleep(1)
if told_to_stop:
    time.sleep(5)  # The workers have had their own SIGTERM by now.
    print("saved", survey())
    sys.exit(0)
