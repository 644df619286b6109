"""Every cause of failure that Trainshed recognises. To add one, add a row.

The first row that fits wins. A sign is a phrase in the log, in lower case, where `*` stands for any text
within the line.
"""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from django.utils.translation import gettext_lazy as _


class Weight(Enum):
    """How far a sign is believed."""

    DECISIVE = "decisive"  # Even beside a Python exception that says something else.
    ORDINARY = "ordinary"  # In the last exception; with no exception, anywhere near the log's end.
    WEAK = "weak"  # Warnings say this too: only in the last exception, or in the very last lines.
    ECHO = "echo"  # What an instance says when another has failed. It is the cause only if nothing else is.


@dataclass(frozen=True)
class Cause:
    code: str
    advice: Any
    sentence: Any = ""  # With `rank` and `detail`. If empty, the lifecycle's own reason says it best.
    signs: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()  # Codes of jobs.reasons: what the cluster or Trainshed itself saw.
    weight: Weight = Weight.ORDINARY
    infrastructure: bool = False  # Another attempt may well work, on another node.


# fmt: off
CAUSES = [
    Cause(
        "container_memory",
        _("Choose a size with more memory, or use less: fewer data-loader workers, and less held in RAM."),
        reasons=("oom", "oom_unlimited"),
    ),
    Cause(
        "image",
        _("Check the image's name and tag. A private registry needs a pull secret in the pool."),
        reasons=("image_pull", "image_invalid"),
    ),
    Cause(
        "container",
        _("Check the image's architecture, that it has a shell, and the job's mounts and run-user ID."),
        reasons=("container_config", "cannot_start"),
    ),
    Cause(
        "code_fetch",
        _("Check the code directory's address and ref, and the token or keys that read it."),
        reasons=("fetch_failed",),
    ),
    Cause(
        "local_disk",
        _("Write large files to $OUTPUT_DIR or a mount, or choose a size with more ephemeral storage."),
        reasons=("storage_limit",),
    ),
    Cause(
        "disruption",
        _("Your program is not at fault. With retries and checkpoints in $OUTPUT_DIR, a job recovers alone."),
        reasons=("evicted", "node_lost", "node_refused", "deleted", "preempted", "process_lost", "pool_lost"),
        infrastructure=True,
    ),
    Cause(
        "refused",
        _("Change the job to suit the pool, or show this message to the pool's admin."),
        reasons=("refused", "invalid"),
    ),
    Cause(
        "never_started",
        _("Look at the job's events. If it only needs longer, raise the start deadline."),
        reasons=("start_deadline",),
    ),
    Cause(
        "time_limit",
        _("Raise the time limit, or continue from this job's last checkpoint."),
        reasons=("time_limit",),
    ),
    Cause(
        "hung",
        _("Look for a collective call that this rank skips, or a read that never returns."),
        reasons=("hung",),
    ),
    Cause(
        "hardware",
        _("Your program is probably not at fault. Run it again, and ask an admin to check the node."),
        _("A card of rank %(rank)s reported a hardware fault."),
        signs=(
            "uncorrectable ecc error", "cudaerroreccuncorrectable", "double bit ecc", "multi-bit ecc",
            "hbm multi bit ecc", "nvrm: xid", "xid error", "fallen off the bus", "uncorrectable nvlink error",
            "gpu is lost", "uce error",
        ),
        weight=Weight.DECISIVE,
        infrastructure=True,
    ),
    Cause(
        "shared_memory",
        _("Use fewer data-loader workers or smaller batches, or ask an admin for a larger /dev/shm."),
        _("Rank %(rank)s ran out of shared memory (/dev/shm)."),
        signs=(
            "insufficient shared memory", "out of shared memory", "unable to write to file </torch_",
            "unable to allocate shared memory", "/dev/shm*no space left", "no space left*/dev/shm",
            "error while creating shared memory segment",
        ),
        weight=Weight.DECISIVE,
    ),
    Cause(
        "card_memory",
        _("Lower the batch size or sequence length, or use mixed precision, checkpointing or sharding."),
        _("Rank %(rank)s ran out of memory on its card."),
        signs=(
            "cuda out of memory", "npu out of memory", "hip out of memory", "cuda error: out of memory",
            "cuda failure*out of memory", "cuda_error_out_of_memory", "cublas_status_alloc_failed",
            "oom when allocating tensor", "resource_exhausted: out of memory", "el0004",
            "device(id:*memory isn't enough",
        ),
    ),
    Cause(
        "full_disk",
        _("Free some space, keep fewer checkpoints, or write to a larger storage."),
        _("Rank %(rank)s ran out of disk space."),
        signs=("no space left on device", "disk quota exceeded", "pytorchstreamwriter failed writing"),
    ),
    Cause(
        "not_open_mpi",
        _("Only Open MPI is supported. Use an image whose mpirun is Open MPI 4 or 5."),
        _("The image's MPI is not Open MPI."),
        signs=("[mpiexec@", "hydu_", "hydra_pmi_proxy", "hydra_bstrap_proxy"),
    ),
    Cause(
        "nan_loss",
        _("Lower the learning rate, clip gradients, prefer bf16 to fp16, and check the data for bad values."),
        _("The loss of rank %(rank)s became NaN."),
        signs=(
            "loss=nan", "loss = nan", "loss: nan", "loss nan", "loss': nan", 'loss": nan', "loss is nan",
            "nan loss", "nan in*loss", "loss became nan", "non-finite loss", "returned nan values",
        ),
    ),
    Cause(
        "line_endings",
        _("Save the script with LF line endings, or convert it with dos2unix."),
        _("A script that rank %(rank)s ran has Windows line endings."),
        signs=(r"\r': command not found", "^m: bad interpreter", r"env: *sh\r", r"env: *python*\r"),
    ),
    Cause(
        "missing_module",
        _("Add it to the image, or install it at the start of the command."),
        _("Rank %(rank)s lacks a module or library: %(detail)s"),
        signs=("no module named", "error while loading shared libraries", "cannot open shared object file"),
        weight=Weight.WEAK,
    ),
    Cause(
        "missing_command",
        _("Check the spelling, and that the image has the program on its PATH."),
        _("Rank %(rank)s could not find a command: %(detail)s"),
        signs=("command not found", "sh: *: not found", "unable to find the specified executable"),
        weight=Weight.WEAK,
    ),
    Cause(
        "permission",
        _("Write to $OUTPUT_DIR, make scripts executable, or set a run-user ID or group that has the right."),
        _("The run user of rank %(rank)s was denied permission: %(detail)s"),
        signs=("permission denied", "operation not permitted", "read-only file system"),
        weight=Weight.WEAK,
    ),
    Cause(
        "missing_file",
        _("Check the path and the job's mounts. The command starts in the code directory."),
        _("Rank %(rank)s could not find a file: %(detail)s"),
        signs=("no such file or directory", "filenotfounderror"),
        weight=Weight.WEAK,
    ),
    Cause(
        "collective_misuse",
        _("Give each process its own card (LOCAL_RANK), and have all ranks make the same collective calls."),
        _("Rank %(rank)s used the communication library wrongly: %(detail)s"),
        signs=("duplicate gpu detected", "ncclinvalidusage", "ncclinvalidargument", "op.preamble.length"),
    ),
    Cause(
        "rendezvous",
        _("Start every rank with $MASTER_ADDR, $MASTER_PORT, $NNODES and $NODE_RANK as they are given."),
        _("Rank %(rank)s waited in vain for the others to join."),
        signs=(
            "rendezvoustimeouterror", "timed out*waiting for clients", "client socket has timed out",
            "timed out initializing process group", "diststoreerror*timeout", "ei0006",
        ),
        weight=Weight.ECHO,
        infrastructure=True,
    ),
    Cause(
        "communication",
        _("Run it again. If it recurs, set NCCL_DEBUG=INFO and ask an admin to check the network."),
        _("Rank %(rank)s lost contact with the others, and none reported a cause: %(detail)s"),
        signs=(
            "collective operation timeout", "nccl error", "ncclsystemerror", "ncclremoteerror",
            "ncclinternalerror", "nccl communicator was aborted", "net/ib*got completion", "distbackenderror",
            "distnetworkerror", "diststoreerror", "rendezvousconnectionerror", "hccl*error", "hccl*timeout",
            "hccl*fail", "ei0002", "gloo/transport", "gloo connectfullmesh", "connection closed by peer",
            "connection closed by remote peer", "failed to recv, got 0 bytes",
        ),
        weight=Weight.ECHO,
        infrastructure=True,
    ),
    Cause(
        "left_early",
        _("Have every rank take the same number of steps, and wait at a barrier before it ends."),
        _("Rank %(rank)s ended while the others still needed it."),
    ),
    Cause(
        "unresponsive",
        _("Look for a collective call that it skips or a read that never returns, then check its node."),
        _("Rank %(rank)s stopped answering: every other instance timed out or lost contact."),
        infrastructure=True,
    ),
    Cause(
        "exception",
        _("The traceback shows where. To look around in the container next time, turn on retention."),
        _("Rank %(rank)s raised %(detail)s"),
    ),
    Cause(
        "unknown",
        _("Trainshed does not recognise the cause. To look around in the container, turn on retention."),
    ),
]
# fmt: on
BY_CODE = {cause.code: cause for cause in CAUSES}
BY_REASON = {reason: cause for cause in CAUSES for reason in cause.reasons}


def sentence_of(code: str, rank: int, detail: str) -> str:
    """In the reader's language. Empty for a cause that has no sentence of its own."""
    return str(BY_CODE[code].sentence) % {"rank": rank, "detail": detail}
