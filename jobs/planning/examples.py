"""The examples: each folder of examples/ holds a job.yaml, and the code that the job runs."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from django.conf import settings
from django.utils.translation import gettext_lazy as _

SPEC_FILE = "job.yaml"
# Each folder's title and description, in the order in which they are offered.
WORDING = {
    "spirals": (
        _("Two spirals"),
        _("A small neural network in plain Python. It trains in seconds, and needs nothing installed."),
    ),
    "ddp": (
        _("PyTorch DDP"),
        _("Two instances train a model with torchrun, on accelerators or CPU. It resumes from checkpoints."),
    ),
    "tensorflow-mirrored": (
        _("TensorFlow multi-worker"),
        _("A Chief and a Worker train one model with MultiWorkerMirroredStrategy, on accelerators or CPU."),
    ),
    "mindspore-parallel": (
        _("MindSpore data parallel"),
        _("A Scheduler and two Workers train a model, on accelerators or CPU. The image needs MindSpore 2."),
    ),
    "jax-parallel": (
        _("JAX data parallel"),
        _("Two processes train one model on a sharded batch. It installs JAX for CPU if that is missing."),
    ),
    "ray-tasks": (
        _("Ray tasks"),
        _("A Head and a Worker compute gradients as Ray tasks, and the command on the Head averages them."),
    ),
    "mpi-allreduce": (
        _("MPI all-reduce"),
        _("A launcher and two workers fit a line to their own data. The image needs Open MPI and mpi4py."),
    ),
    "nccl-bandwidth": (
        _("NCCL bandwidth test"),
        _(
            "Measures all-reduce bandwidth between GPU nodes. Choose an image with Open MPI and "
            "nccl-tests, and correct the program’s path."
        ),
    ),
    "slurm-srun": (
        _("Slurm batch script"),
        _("A batch script starts a task on each of two workers with srun, in an image that has no Slurm."),
    ),
}


@dataclass(frozen=True)
class Example:
    name: str
    settings: dict[str, Any]
    files: dict[str, str]

    @property
    def spec(self) -> dict[str, Any]:
        """Named and described in the reader's language."""
        title, description = WORDING[self.name]
        return self.settings | {"name": str(title), "description": str(description)}


@cache
def catalogue() -> dict[str, Example]:
    examples = {}
    for name in WORDING:
        paths = sorted(Path(settings.ASSETS_DIR, "examples", name).iterdir())
        texts = {path.name: path.read_text(encoding="utf-8") for path in paths if path.is_file()}
        examples[name] = Example(name, yaml.safe_load(texts.pop(SPEC_FILE)), texts)
    return examples


def find(name: str) -> Example:
    return catalogue()[name]


def title_of(name: str) -> str:
    """Return an example's title, or its name if it is gone."""
    return str(WORDING[name][0]) if name in WORDING else name
