"""Kinds turn a resolved spec into a plan. A new kind is one module, and one line here."""

from jobs.planning.kinds.apps import CodeServer, Notebook, TensorBoard
from jobs.planning.kinds.base import Kind
from jobs.planning.kinds.jax import Jax
from jobs.planning.kinds.mindspore import MindSpore
from jobs.planning.kinds.mpi import Mpi
from jobs.planning.kinds.pytorch import PyTorch
from jobs.planning.kinds.ray import Ray
from jobs.planning.kinds.single import Single
from jobs.planning.kinds.slurm import Slurm
from jobs.planning.kinds.tensorflow import TensorFlow
from jobs.planning.plan import Plan, ResolvedSpec

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        Single(),
        PyTorch(),
        TensorFlow(),
        MindSpore(),
        Jax(),
        Ray(),
        Mpi(),
        Slurm(),
        Notebook(),
        CodeServer(),
        TensorBoard(),
    )
}


def make_plan(resolved: ResolvedSpec) -> Plan:
    return KINDS[resolved.spec.kind].plan(resolved)
