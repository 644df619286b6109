"""Kinds turn a Launch into a Plan and know nothing of clusters. A new kind is one module and one line."""

from jobs.kinds.base import Kind
from jobs.kinds.mindspore import MindSpore
from jobs.kinds.mpi import Mpi
from jobs.kinds.pytorch import PyTorch
from jobs.kinds.single import Single
from jobs.kinds.slurm import Slurm
from jobs.kinds.tensorflow import TensorFlow
from jobs.plan import Launch, Plan

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        Single(),
        PyTorch(),
        TensorFlow(),
        MindSpore(),
        Mpi(),
        Slurm(),
    )
}


def make_plan(launch: Launch) -> Plan:
    return KINDS[launch.spec.kind].plan(launch)
