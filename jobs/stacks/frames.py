"""What a thread's stack says that it is doing."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from jobs.planning.plan import CODE_DIR

_LIBRARY = re.compile(
    r".*/(?:site|dist)-packages/|.*/lib(?:64)?/python[\d.]+t?/|(?=<frozen )|.*/(?=bin/[\w-]+$)"
)
_OWN_CODE = re.compile(rf"{CODE_DIR}/|.*/instances/[a-z0-9]{{10}}-\d+-\d+/work/|\./")
_COLLECTIVES = re.compile(
    r"(?:^|/)(?:torch/distributed/(?:distributed_c10d|_functional_collectives|rendezvous|utils)\.py"
    r"|deepspeed/comm/|horovod/\w+/mpi_ops\.py|mindspore/communication/"
    r"|jax/experimental/multihost_utils\.py)"
)
_DDP_BROADCAST = "_distributed_broadcast_coalesced"
_NO_NAME = re.compile(r"_|.*wrapper$|<")
# Processes that only start or serve the program's own.
_SERVICES = re.compile(
    r"(?:^|/)(?:torch/distributed/(?:run|launch)\.py|torch/distributed/launcher/|accelerate/commands/"
    r"|deepspeed/launcher/|mindspore/parallel/cluster/|horovod/runner/|multiprocessing/resource_tracker\.py"
    r"|torch/_inductor/compile_worker/|wandb/__main__|wandb/sdk/service/|tensorboard/main\.py"
    r"|ray_node\.py|ray/(?:scripts|dashboard|autoscaler|util/client/server|_private/runtime_env/agent)/"
    r"|ray/_private/log_monitor\.py)"
)


class Frame(NamedTuple):
    function: str
    file: str
    line: int
    library: bool

    @classmethod
    def of(cls, function: str, path: str, line: int) -> "Frame":
        """Shorten the path, so that it is the same in every instance."""
        prefix = _LIBRARY.match(path)
        start = (prefix or _OWN_CODE.match(path) or re.match("", path)).end()  # type: ignore[union-attr]
        return cls(function.rpartition(".")[2], path[start:], line, bool(prefix))

    @property
    def place(self) -> str:
        return f"{self.file.rpartition('/')[2]}:{self.line}"


Stack = Sequence[Frame]  # The innermost first.


class Doing(StrEnum):
    COLLECTIVE = "collective"
    BACKWARD = "backward"  # It may compute, or wait for the others' gradients.
    LOADER = "loader"  # It waits for a data loader's workers.
    SERVING = "serving"  # An event loop waits for requests.
    SERVICE = "service"  # A launcher or a tracker.
    OTHER = "other"


class Position(NamedTuple):
    doing: Doing
    function: str  # The call that it waits in, or else the innermost function of the program's own.
    place: str  # The innermost line of the program's own.

    @property
    def where(self) -> str:
        return self.place if self.function == "<module>" else f"{self.function} ({self.place})"


def position_of(stack: Stack) -> Position:
    own = next((each for each in stack if not each.library), stack[0])
    below = stack[: stack.index(own)] if not own.library else stack
    collective = [each for each in stack if _COLLECTIVES.search(each.file) or each.function == _DDP_BROADCAST]
    if _is_service(stack):
        return Position(Doing.SERVICE, own.function, own.place)
    if collective:
        call = next(
            (each for each in reversed(collective) if not _NO_NAME.match(each.function)), collective[-1]
        )
        return Position(Doing.COLLECTIVE, call.function, own.place)
    functions = {each.function for each in below}
    if stack[0].function in ("_engine_run_backward", "backward") and "torch/autograd/" in stack[0].file:
        return Position(Doing.BACKWARD, "backward", own.place)
    if "_try_get_data" in functions:
        return Position(Doing.LOADER, own.function, own.place)
    serves = not functions.isdisjoint({"run_forever", "serve_forever"}) and stack[0].function == "select"
    return Position(Doing.SERVING if serves else Doing.OTHER, own.function, own.place)


def _is_service(stack: Stack) -> bool:
    # A forked worker has its parent's frames too, below its own bootstrap.
    names = [each.function for each in stack]
    own = stack[: names.index("_bootstrap")] if "_bootstrap" in names else stack
    joins = any(each.function == "join" and each.file.endswith("multiprocessing/spawn.py") for each in own)
    return joins or any(_SERVICES.search(each.file) for each in own)
