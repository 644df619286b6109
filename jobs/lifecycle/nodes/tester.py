"""Takes a node test's measures, by running node_test.py in a pod on each node."""

import math
import signal
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import orjson

from core.languages import gettext as _
from core.threads import parallel_map
from jobs.logs.masking import Masker
from jobs.nodes.rounds import Measure, Result, Rounds
from jobs.planning import InstancePlan, Plan
from jobs.planning.render import labels
from jobs.planning.render.files import as_instance
from jobs.runtime import BY_SIGNAL, script
from pools.kube import ClusterError, KubeClient

COMPUTE_SECONDS = 130
SOCKET_SECONDS, TORCH_SECONDS = 20, 120  # For an all-reduce.
NO_PYTHON = 127
RUN = 'python=$(command -v python3 || command -v python) || exit 127; exec "$python" -c "$@"'


class Place(NamedTuple):
    """The pod in which a node is tested."""

    instance: InstancePlan
    address: str


class Tester:
    def __init__(self, cluster: KubeClient, plan: Plan, places: dict[str, Place], masker: Masker) -> None:
        self.cluster, self.plan, self.places, self.masker = cluster, plan, places, masker

    def judge(self) -> dict[str, Result]:
        return Rounds(self._compute, self._reduce).judge(sorted(self.places))

    def _compute(self, node: str) -> Measure:
        size = self.places[node].instance.size
        measure = self._run(node, COMPUTE_SECONDS, "compute", size.accelerators)
        return replace(measure, like=f"{measure.like} {size.cpu}")

    def _reduce(self, first: str, second: str, device: str) -> Measure:
        seconds = TORCH_SECONDS if device else SOCKET_SECONDS
        address, nodes = self.places[first].address, (first, second)

        def take_part(rank: int) -> Measure:
            return self._run(
                nodes[rank], seconds + 15, "pair", device, rank, address, self.plan.port, seconds
            )

        worst = max(
            parallel_map(take_part, (0, 1)), key=lambda each: (each.void, bool(each.error), each.seconds)
        )
        return replace(worst, like=f"{device} {min(self.places[node].instance.size.cpu for node in nodes)}")

    def _run(self, node: str, seconds: float, *arguments: object) -> Measure:
        argv = as_instance("/bin/sh", "-c", RUN, "sh", script("node_test.py"), *map(str, arguments))
        try:
            code, output = self.cluster.run(
                self.places[node].instance.name, labels.container(self.plan), argv, timeout=seconds
            )
        except ClusterError as error:
            return Measure(error=error.message, void=True)
        if code == NO_PYTHON:
            return Measure(error=_("The image has no Python."), void=True)
        if code == BY_SIGNAL + signal.SIGALRM:
            return Measure(error=_("It did not finish in time."))
        last = self.masker.mask_message(output.strip().rpartition("\n")[2]).replace("\0", "")
        with suppress(ValueError, TypeError, AttributeError):
            found = orjson.loads(last)
            measure = Measure(
                seconds=float(found.get("seconds", 0)),
                error=str(found.get("error", ""))[:300].replace("\0", ""),
                void=bool(found.get("void")),
                device=found.get("device") if found.get("device") in ("cuda", "npu") else "",
                like=str(found.get("model", "")),
            )
            if measure.error or 0 < measure.seconds < math.inf:
                return measure
        # It may have been killed for its memory, which says nothing about the node.
        return Measure(
            error=_("The test ended with exit code %(code)d: %(line)s") % {"code": code, "line": last[:300]},
            void=True,
        )
