"""Every cause of failure that Trainshed recognises. To add one, add a row. The first row that fits wins."""

import re
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy as _

from jobs.models import Category, Why
from jobs.models.why import INFRASTRUCTURE


@dataclass(frozen=True)
class Cause:
    code: str  # A `Why`, unless the reason that the cluster gave says it best.
    advice: Any
    # Regular expressions for whole words, in lower case. Only the error that a process ended on is searched.
    signs: tuple[str, ...] = ()
    reasons: tuple[Why, ...] = ()  # What the cluster or Trainshed itself saw.
    secondary: bool = False  # A process says this when another has failed, so any other cause wins.
    commonplace: bool = False  # Healthy programs meet it and go on, so it explains no later exception.
    sticky: bool = False  # The device stays unusable to the process, which may hang for long before it ends.

    @property
    def why(self) -> Why:
        return self.code if isinstance(self.code, Why) else Why.NONE

    @property
    def infrastructure(self) -> bool:
        return any(each.category in INFRASTRUCTURE for each in (self.why, *self.reasons))

    @property
    def of_node(self) -> bool:
        return self.why.category is Category.NODE


ON_MEMORY = _("Choose a size with more memory, or use less: fewer data-loader workers, and less held in RAM.")
ON_CRASH = _("Compiled code failed. PYTHONFAULTHANDLER=1 shows where. Check that your libraries match.")
ON_NAN = _("Lower the learning rate, clip gradients, prefer bf16 to fp16, and check the data for bad values.")
# fmt: off
CAUSES = [
    Cause("container_memory", ON_MEMORY, reasons=(Why.OOM, Why.OOM_UNLIMITED)),
    Cause(
        "image",
        _("Check the image's name and tag. A private registry needs a pull secret in the pool."),
        reasons=(Why.IMAGE_PULL, Why.IMAGE_INVALID),
    ),
    Cause(
        "container",
        _("Check the image's architecture, that it has a shell, and the job's mounts and run-user ID."),
        reasons=(Why.CONTAINER_CONFIG, Why.CANNOT_START),
    ),
    Cause(
        "code_fetch",
        _("Check the code directory's address and ref, and the token or keys that read it."),
        reasons=(Why.FETCH_FAILED,),
    ),
    Cause(
        "init_container",
        _("An operator, a webhook or the profile added this container. Show this to the pool's admin."),
        reasons=(Why.INIT_FAILED,),
    ),
    Cause(
        "local_disk",
        _("Write large files to $OUTPUT_DIR or a mount, or choose a size with more ephemeral storage."),
        reasons=(Why.STORAGE_LIMIT,),
    ),
    Cause(
        "disruption",
        _("Your program is not at fault. With retries and checkpoints in $OUTPUT_DIR, a job recovers alone."),
        reasons=(
            Why.EVICTED, Why.NODE_LOST, Why.NODE_REFUSED, Why.DELETED, Why.PREEMPTED, Why.PROCESS_LOST,
            Why.POOL_LOST,
        ),
    ),
    Cause(
        "refused",
        _("Change the job to suit the pool, or show this message to the pool's admin."),
        reasons=(Why.REFUSED, Why.INVALID),
    ),
    Cause(
        "never_started",
        _("Look at the job's events. If it only needs longer, raise the start deadline."),
        reasons=(Why.START_DEADLINE, Why.NO_REPLACEMENT),
    ),
    Cause(
        "time_limit",
        _("Raise the time limit, or continue from this job's last checkpoint."),
        reasons=(Why.TIME_LIMIT,),
    ),
    Cause(
        "node_test",
        _("Your command has not run. Run it again, and ask an admin to check the node."),
        reasons=(Why.NODE_TEST_FAILED,),
    ),
    Cause(
        "hung",
        _("Look for a collective call that a rank skips, or a read that never returns."),
        reasons=(Why.HUNG,),
    ),
    Cause(
        Why.HARDWARE,
        _("Your program is probably not at fault. Run it again, and ask an admin to check the node."),
        signs=(
            "uncorrectable ecc error encountered", "cuda_?error_?ecc_?uncorrectable", "gpu is lost",
            "cudaerrornvlinkuncorrectable",
            "(?:cuda|hip|cublas|nccl)[ _]\\w+.{0,40}uncorrectable ecc", "uncorrectable nvlink error",
            "has fallen off the bus", r"nvrm: xid \(.*\): (?:48|64|74|79|9[45])",
            "(?:npu|acl|hbm).{0,80} (?:uce error|multi.bit ecc)", "hbm multi.bit ecc",
            "^(?:error|fatal)\\b.{0,80}uncorrectable ecc error",
        ),
        sticky=True,
    ),
    Cause(
        Why.DRIVER,
        _("Use an image that was built for an older CUDA, or ask an admin to update the node's driver."),
        signs=(
            "driver version is insufficient", "driver on your system is too old",
            "cudaerrorinsufficientdriver",
            "ptx was compiled with an unsupported toolchain", "unsupported display driver / cuda driver",
        ),
    ),
    Cause(
        Why.SHARED_MEMORY,
        _("Use fewer data-loader workers or smaller batches, or ask an admin for a larger /dev/shm."),
        signs=(
            "insufficient shared memory", "out of shared memory", "unable to write to file </torch_\\w+",
            "unable to allocate shared memory", "/dev/shm.*no space left", "no space left.*/dev/shm",
            "error while creating shared memory segment",
        ),
    ),
    Cause(
        Why.CARD_MEMORY,
        _("Lower the batch size or sequence length, or use mixed precision, checkpointing or sharding."),
        signs=(
            "(?:cuda|npu|hip)(?: error:| failure.*)? '?out of memory", "cuda_error_out_of_memory", "el0004",
            "cublas_status_alloc_failed", "oom when allocating tensor", "resource_exhausted: out of memory",
            r"device\(id:.*memory isn't enough",
        ),
    ),
    Cause(
        Why.CARD_ERROR,
        _("Check indexes and labels against their tables. CUDA_LAUNCH_BLOCKING=1 shows the true line."),
        signs=("device-side assert", "illegal memory access", "cuda error: misaligned address"),
        sticky=True,
    ),
    Cause(
        Why.MISSING_CARD,
        _("Ask for as many accelerators as the instance has processes, and choose each one's by LOCAL_RANK."),
        signs=(
            "invalid device ordinal", "no cuda gpus are available", "found no nvidia driver",
            "no cuda-capable device", "only supported with gpus, no gpus found",
        ),
    ),
    Cause(
        Why.PORT_TAKEN,
        _("Use $MASTER_PORT, and let only one process listen on it."),
        signs=("eaddrinuse", "address already in use"),
    ),
    Cause(
        Why.FULL_DISK,
        _("Free some space, keep fewer checkpoints, or write to a larger storage."),
        signs=("no space left on device", "disk quota exceeded"),
    ),
    Cause(
        Why.RAY_MEMORY,
        _("Choose a size with more memory, or run fewer tasks at once: give each more num_cpus."),
        signs=(r"ray\.exceptions\.outofmemoryerror", "killed due to the node running low on memory"),
    ),
    Cause(
        Why.RAY_NODE_LOST,
        _("The timeline says why it died. To outlive that, give actors max_restarts and tasks max_retries."),
        signs=("nodediederror", "its node has died", "node was terminated", "node .* (?:is dead|has died)"),
    ),
    Cause(
        Why.RAY_PROCESS_LOST,
        _("Look further up in the log for what that process printed. It may have crashed or been killed."),
        signs=("workercrashederror", "actorunavailableerror", "its worker process has died"),
    ),
    Cause(
        Why.RAY_INCOMPLETE,
        _("Look at the workers' logs. They need the head's version of Ray, and must reach all its ports."),
        signs=(r"only \d+ of \d+ ray nodes joined",),
    ),
    Cause(
        Why.JAX_TOO_LATE,
        _("Call it first, before any import that makes an array or asks for the devices."),
        signs=(r"jax\.distributed\.initialize\(\) must be called before",),
    ),
    Cause(
        Why.PROCESS_KILLED,
        ON_MEMORY,
        signs=(r"dataloader worker \(.*\) is killed by signal: killed", r"died with <signals\.sigkill"),
    ),
    Cause(
        Why.SEGFAULT,
        ON_CRASH,
        signs=("is killed by signal: segmentation fault", r"died with <signals\.sigsegv"),
    ),
    Cause(Why.CRASH, ON_CRASH),
    Cause("killed", _("Trainshed did not send that signal. Look at the job's events and the last lines.")),
    Cause(
        Why.NOT_OPEN_MPI,
        _("Only Open MPI is supported. Use an image whose mpirun is Open MPI 4 or 5."),
        signs=(r"^\[mpiexec@\S+", r"hydu_\w+", "hydra_pmi_proxy", "hydra_bstrap_proxy"),
    ),
    Cause(
        Why.WORKER_UNREACHABLE,
        _("Ask a site admin to test the federation's connectivity. Firewalls must let all ports through."),
        signs=("mpi agent: cannot reach",),
    ),
    Cause(
        Why.NO_MPI_DAEMON,
        _("Give every task an image with the same Open MPI, at the same path."),
        signs=("(?:orted|prted): (?:command )?not found", "unable to reliably start one or more daemons"),
    ),
    Cause(
        Why.NAN_LOSS,
        ON_NAN,
        signs=(
            "\\w{0,20}loss['\"]?(?: ?[=:]| is| became)? ?nan", "nan (?:in .{0,40})?loss", "non-finite loss",
            "returned nan values",
        ),
        commonplace=True,
    ),
    Cause(
        Why.LINE_ENDINGS,
        _("Save the script with LF line endings, or convert it with dos2unix."),
        signs=(r"\S{0,40}\\r': command not found", r"\S{0,40}\^m: bad interpreter", r"env: .{0,40}\w\\r"),
    ),
    Cause(
        Why.ARGUMENTS,
        _("Compare the start command's options with those that the program takes."),
        signs=(
            "error: (?:unrecognized arguments|the following arguments are required|argument -\\S+)",
            "error: ambiguous option", "no such option", "missing option '-\\S+",
            "some specified arguments are not used by the hfargumentparser",
        ),
    ),
    Cause(
        Why.MISSING_MODULE,
        _("Add it to the image, or install it at the start of the command."),
        signs=("no module named", "error while loading shared libraries", "cannot open shared object file"),
        commonplace=True,
    ),
    Cause(
        Why.MISSING_COMMAND,
        _("Check the spelling, and that the image has the program on its PATH."),
        signs=("command not found$", r"^\S*sh: .*: not found$", "unable to find the specified executable"),
        commonplace=True,
    ),
    Cause(
        Why.PERMISSION,
        _("Write to $OUTPUT_DIR, make scripts executable, or set a run-user ID or group that has the right."),
        signs=(r"permission denied(?! \(publickey)", "operation not permitted", "read-only file system"),
        commonplace=True,
    ),
    Cause(
        Why.MISSING_FILE,
        _("Check the path and the job's mounts. The command starts in the code directory."),
        signs=("no such file or directory", "filenotfounderror"),
        commonplace=True,
    ),
    Cause(
        Why.COLLECTIVE_MISUSE,
        _("Give each process its own accelerator (LOCAL_RANK), and make the same collective calls on all."),
        signs=("duplicate gpu detected", r"op\.preamble\.length", "detected mismatch between collectives"),
    ),
    Cause(
        Why.NETWORK,
        _("Run it again. If it recurs, ask an admin to check the network between the job's nodes."),
        signs=(
            "net/ib.*got completion.*(?:error 12|status=12|retry_exc)", "net/ib.*got async.*port error",
            "(?:nccl|gloo|socket\\w*connect).*(?:no route to host|network is unreachable)",
        ),
        secondary=True,
    ),
    Cause(
        Why.RENDEZVOUS,
        _("Start every rank with $MASTER_ADDR, $MASTER_PORT, $NNODES and $NODE_RANK as they are given."),
        signs=(
            "rendezvoustimeouterror", "timed out.*waiting for clients", "client socket has timed out",
            "timed out initializing process group", "diststoreerror.*timeout", "ei0006",
        ),
        secondary=True,
    ),
    Cause(
        Why.NOT_ASSEMBLED,
        _(
            "Start as many processes as TF_CONFIG or MS_WORKER_NUM says, with the given addresses. "
            "Across pools, ask a site admin to test the federation's connectivity."
        ),
        signs=("failed to initialize distributed job cluster", "coordinationservice/registertask"),
        secondary=True,
    ),
    Cause(
        Why.COMMUNICATION,
        _("A process may have skipped a collective call, or the network failed. NCCL_DEBUG=INFO says more."),
        signs=(
            "collective operation timeout", "nccl error", "nccl(?:system|remote|internal)error", "ei0002",
            "nccl communicator was aborted", "dist(?:backend|network|store)error",
            "rendezvous(?:connection|closed)error",
            "hccl (?:function )?error", "call hccl api failed", "gloo/transport", "gloo connectfullmesh",
            r"connection (?:closed|reset) by (?:remote )?peer \[\S+", "failed to recv, got 0 bytes",
            "failed to pass monitoredbarrier", "collective ops is aborted by",
            "jax distributed service detected fatal errors",
        ),
        secondary=True,
    ),
    Cause(
        Why.LEFT_EARLY,
        _("Have every rank take the same number of steps, and wait at a barrier before it ends."),
    ),
    Cause(
        Why.UNRESPONSIVE,
        _("Look for a collective call that it skips or a read that never returns, then check its node."),
    ),
    Cause(Why.EXCEPTION, _("The lines below show where.")),
    Cause(
        Why.EXIT_MESSAGE,
        _("That line may be the program's reason to exit. The lines before it may say more."),
    ),
    Cause("unknown", _("The last lines do not show what ended it.")),
    Cause(Why.ENDED_ON_NAN, ON_NAN),
]
# fmt: on
BY_CODE = {cause.code: cause for cause in CAUSES}
BY_REASON = {reason: cause for cause in CAUSES for reason in cause.reasons}
# Gaps are bounded, so that a long line takes no more than linear time.
_SIGNS = [
    (
        cause,
        re.compile(rf"(?<![a-z0-9])(?:{'|'.join(cause.signs).replace('.*', '.{0,200}')})(?![a-z0-9])", re.M),
    )
    for cause in CAUSES
    if cause.signs
]


def cause_in(message: str) -> Cause | None:
    text = message.lower()
    return next((cause for cause, signs in _SIGNS if signs.search(text)), None)
