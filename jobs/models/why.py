"""Every reason that a job, an attempt or an instance can have: its stored code, wording and category."""

from enum import Enum, StrEnum, auto
from typing import Self

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise


class Category(Enum):
    """How a reason appears on the timeline, and for a failure, whether it is retried."""

    PROGRESS = auto()  # It changes too often for the timeline.
    INFO = auto()
    WARNING = auto()
    REQUEUE = auto()  # The job gave way. It runs again, and spends no retry.
    SETUP = auto()  # The same spec would fail in the same way, so it is never retried.
    PROGRAM = auto()  # Retried if the user asks for it, or if the log blames the infrastructure.
    STALL = auto()  # Retried, though nothing shows whose fault it is.
    CLUSTER = auto()  # Retried.
    NODE = auto()  # Retried away from the node.


INFRASTRUCTURE = (Category.CLUSTER, Category.NODE)
RETRYABLE = (Category.PROGRAM, Category.STALL, *INFRASTRUCTURE)


class Why(StrEnum):
    sentence: StrOrPromise
    category: Category

    def __new__(cls, code: str, sentence: StrOrPromise = "", category: Category = Category.INFO) -> Self:
        member = str.__new__(cls, code)
        member._value_, member.sentence, member.category = code, sentence, category
        return member

    # A job's state.
    NONE = "", ""
    TEXT = "text", "%(message)s"
    SUBMITTED = "submitted", _("Submitted by %(user)s.")
    QUEUED = "queued", _("Waiting for its turn.")
    RETRYING = "retrying", _("Attempt %(attempt)s will start after a pause of %(seconds)s s. %(cause)s")
    FAILING = "failing", _("%(cause)s The job is being wound down, and its logs read for the cause.")
    TEARING_DOWN = "clearing", _("%(cause)s The attempt is being wound down, and another may follow.")
    NODE_SILENT = (
        "node_silent",
        _(
            "%(cause)s Node %(node)s has not confirmed that the job's container ended, and it may still "
            "write to the job's storage. The next attempt starts when the node answers, or a cluster admin "
            "deletes the node or taints it as out of service."
        ),
        Category.WARNING,
    )
    QUOTA_FULL = (
        "quota_full",
        _("The namespace's quota in pool %(pool)s is full for now: %(message)s"),
        Category.WARNING,
    )
    NOT_ISOLATED = (
        "not_isolated",
        _(
            "Other pods can reach this job's ports: pool %(pool)s refused its NetworkPolicy. Its admin can "
            "apply the RBAC manifest again. %(message)s"
        ),
        Category.WARNING,
    )
    FEWER_INSTANCES = (
        "fewer_instances",
        _("This attempt has %(count)s of at most %(most)s instances, since no more were available."),
    )
    POOL_CHOSEN = "pool_chosen", _("Of its pools, this attempt runs in %(pools)s.")
    SPLIT = "split", _("This attempt is split. Its instances by pool: %(pools)s.")
    POOL_RULED_OUT = (
        "pool_ruled_out",
        _("This attempt will not run in %(pools)s, and waits for its other pools. %(message)s"),
        Category.WARNING,
    )
    ADMITTED = "admitted", _("Admitted. Its instances are being created.")
    STARTING = "starting", _("Starting: %(ready)s of %(total)s instances are up."), Category.PROGRESS
    IN_CLUSTER_QUEUE = "in_cluster_queue", _("Waiting in the queue of pool %(pool)s. %(message)s")
    RUNNING = "running", _("Every instance is running."), Category.PROGRESS
    FINISHING = "finishing", _("%(done)s of %(total)s instances have finished."), Category.PROGRESS
    READING_EVENTS = "reading_events", _("%(cause)s Its event files are being read."), Category.PROGRESS
    EVENTS_UNREAD = (
        "events_unread",
        _("The event files could not be read to their end, so the curves may lack points. %(message)s"),
        Category.WARNING,
    )
    CODE_NOT_SENT = (
        "code_not_sent",
        _("The code cannot be sent to %(instance)s. This is tried again. %(message)s"),
        Category.WARNING,
    )
    POOL_SAYS = "pool_says", _("Waiting for pool %(pool)s: %(message)s")
    POOL_UNREACHABLE = (
        "pool_unreachable",
        _("Pool %(pool)s cannot be reached, so what is shown here may be out of date."),
        Category.WARNING,
    )
    POOL_UNREACHABLE_FOR_NOW = (
        "pool_unreachable_for_now",
        _("Pool %(pool)s cannot be reached. The job goes on if it is back within %(seconds)s s."),
        Category.WARNING,
    )
    LOCKED_OUT = (
        "locked_out",
        _(
            "%(message)s Until a site admin mends that, the job cannot be followed or stopped in pool "
            "%(pool)s, and what is shown here may be out of date."
        ),
        Category.WARNING,
    )
    REPLACING = "replacing", _("It runs on while rank %(rank)s is replaced. %(cause)s"), Category.PROGRESS
    REPLACED = (
        "replaced",
        _("%(instance)s replaces a lost worker (%(number)s of at most %(limit)s). %(cause)s"),
        Category.WARNING,
    )
    COMPLETE_AGAIN = "complete_again", _("Every instance is running again.")
    NOT_REPLACED = (
        "not_replaced",
        _("More workers were lost than this job may replace (%(limit)s)."),
        Category.WARNING,
    )
    POOL_BACK = "pool_back", _("Pool %(pool)s can be reached again.")
    NO_LONGER_HUNG = "awake", _("The job is making progress again.")
    STRAGGLER = (
        "straggler",
        _(
            "Rank %(rank)s is a straggler: the others wait %(others_wait)s%% of the time, "
            "while it is in %(where)s."
        ),
        Category.WARNING,
    )
    STOPPING = "stopping", _("Stopping. The program has %(seconds)s s to save its work.")
    STOP_REQUESTED = "stop_requested", _("%(user)s asked to stop the job.")
    STOPPED = "stopped", _("Stopped on request.")
    STOPPED_BY = "stopped_by", _("Stopped by %(user)s: %(comment)s"), Category.WARNING
    STOPPED_UNUSED = "stopped_unused", _("Stopped because it had been idle for %(minutes)s min.")
    IDLE = (
        "idle",
        _(
            "The job's %(unit)ss have been idle for %(minutes)s min. If they still are in %(notice)s min, "
            "pool %(pool)s will stop it as soon as another job waits for them."
        ),
        Category.WARNING,
    )
    STOPPED_IDLE = (
        "stopped_idle",
        _(
            "Stopped by the rule of pool %(pool)s: its %(unit)ss had been idle for %(minutes)s min, "
            "and another job waited for them."
        ),
        Category.WARNING,
    )
    TESTING_NODES = "testing_nodes", _("Its nodes are being tested before the command starts.")
    NODES_PASSED = "nodes_passed", _("Its nodes in pool %(pool)s passed their test. %(message)s")
    NODE_UNTESTED = (
        "node_untested",
        _("The test of node %(node)s has no result. %(message)s"),
        Category.WARNING,
    )
    SUCCEEDED = "succeeded", _("The command ended with exit code 0.")
    PRIORITY_CHANGED = "priority_changed", _("%(user)s set the priority to %(priority)s.")
    RETAINED = "retained", _("The containers are kept for %(seconds)s s, and hold resources until then.")
    RELEASE_REQUESTED = "release_requested", _("%(user)s asked to release the containers.")
    RELEASED_EARLY = (
        "released_early",
        _("The containers are released early, because the job must give way to another."),
        Category.WARNING,
    )
    RELEASED = "released", _("Everything that the job held is free again.")
    WITHDRAWN = (
        "withdrawn",
        _("The queue of pool %(pool)s did not let its part in, so the rest was withdrawn."),
        Category.WARNING,
    )

    # A job that comes after others, and a sweep's trial.
    AWAITS_SUCCESS = "awaits_success", _("Waiting for %(job)s to succeed. It holds nothing meanwhile.")
    AWAITS_FAILURE = "awaits_failure", _("It runs only if %(job)s fails, and holds nothing meanwhile.")
    AWAITS_END = "awaits_end", _("Waiting for %(job)s to end. It holds nothing meanwhile.")
    AWAITS_SWEEP = "awaits_sweep", _("Waiting for its turn in the sweep.")
    EARLIER_FAILED = "earlier_failed", _("It did not run, because %(job)s failed."), Category.WARNING
    EARLIER_STOPPED = "earlier_stopped", _("It did not run, because %(job)s was stopped."), Category.WARNING
    EARLIER_DELETED = "earlier_deleted", _("It did not run, because %(job)s was deleted."), Category.WARNING
    EARLIER_SUCCEEDED = "earlier_succeeded", _("It did not run, because %(job)s succeeded.")
    LABELS_CHANGED = "labels_changed", _("%(user)s changed the labels.")
    SWEEP_STOPPED = "sweep_stopped", _("%(user)s stopped the sweep.")
    SWEEP_REFUSED = "sweep_refused", _("The sweep could make no more trials: %(message)s"), Category.WARNING
    OUTPERFORMED = (
        "outperformed",
        _("Stopped early: at step %(x)s its %(metric)s was %(value)s, in place %(place)s of %(count)s."),
    )
    DIVERGED = "diverged", _("Stopped early: its %(metric)s is no longer a finite number.")

    # Why a job that ran is queued again.
    PREEMPTED_FOR_QUOTA = (
        "preempted_for_quota",
        _("Preempted for a job that is within its workspace's quota."),
        Category.REQUEUE,
    )
    PREEMPTED_FOR_PRIORITY = (
        "preempted_for_priority",
        _("Preempted for a job of higher priority."),
        Category.REQUEUE,
    )
    PREEMPTED_FOR_RESERVATION = (
        "preempted_for_reservation",
        _("Preempted for an earlier job, for which its resources were reserved."),
        Category.REQUEUE,
    )
    REQUEUED = "requeued", _("%(user)s sent the job back to the queue: %(comment)s"), Category.REQUEUE
    GIVING_WAY = "giving_way", _("%(cause)s The program has %(seconds)s s to save its work.")
    QUEUED_AGAIN = (
        "queued_again",
        _("%(cause)s It is queued again, and has spent no retry."),
    )

    # An instance's state.
    UNSCHEDULABLE = "unschedulable", _("No node can take %(instance)s yet: %(message)s"), Category.WARNING
    PREPARING = (
        "preparing",
        _("%(instance)s is fetching its image and mounting its storage."),
        Category.PROGRESS,
    )
    PULLING_AGAIN = "pulling_again", _("%(instance)s is pulling its image again, after a pull that failed.")
    HELD_UP = "held_up", _("%(instance)s is held up: %(message)s"), Category.WARNING
    FETCHING = "fetching", _("%(instance)s is fetching its code and tools."), Category.PROGRESS
    INITIALIZING = (
        "initializing",
        _("%(instance)s waits for its init container %(container)s, which the cluster added."),
        Category.PROGRESS,
    )
    ENDED_WITH_JOB = "halted", _("Ended with the job.")

    # Why a queued job waits.
    NOT_GRANTED = "not_granted", _("Pool %(pool)s is no longer granted to this workspace.")
    UNREACHABLE = "unreachable", _("Pool %(pool)s cannot be reached.")
    NAMESPACE_UNUSABLE = (
        "namespace_unusable",
        _("This workspace's jobs cannot start in pool %(pool)s until a site admin steps in. %(message)s"),
    )
    SUPERSEDED = (
        "superseded",
        _("Pool %(pool)s takes no jobs from this console until a site admin takes it over."),
    )
    UNREADABLE = (
        "unreadable",
        _("This job's record cannot be read, and the server's log says why. Submit it again."),
    )
    WORKSPACE_QUOTA = (
        "quota",
        _(
            "The workspace's quota in pool %(pool)s is full: %(held)d of %(quota)d %(unit)ss are in use, "
            "and this job needs %(cards)d."
        ),
    )
    WORKSPACE_CPU_QUOTA = (
        "cpu_quota",
        _(
            "The workspace's CPU quota in pool %(pool)s is full: %(held)s of %(quota)s are in use, "
            "and this job needs %(cards)s."
        ),
    )
    WORKSPACE_MEMORY_QUOTA = (
        "memory_quota",
        _(
            "The workspace's memory quota in pool %(pool)s is full: %(held)s of %(quota)s are in use, "
            "and this job needs %(cards)s."
        ),
    )
    MEMBER_LIMIT = (
        "member_limit",
        _(
            "A member may hold %(quota)d %(unit)ss in pool %(pool)s. Its owner holds %(held)d, "
            "and this job needs %(cards)d."
        ),
    )
    MEMBER_CPU_LIMIT = (
        "member_cpu_limit",
        _(
            "A member may hold %(quota)s CPU in pool %(pool)s. Its owner holds %(held)s, "
            "and this job needs %(cards)s."
        ),
    )
    MEMBER_MEMORY_LIMIT = (
        "member_memory_limit",
        _(
            "A member may hold %(quota)s of memory in pool %(pool)s. Its owner holds %(held)s, "
            "and this job needs %(cards)s."
        ),
    )
    PREEMPTING = "preempting", _("Other jobs are ending to make room for it. It starts when they have saved.")
    RESERVED = "behind", _("Room in pool %(pool)s is being kept for a job that is ahead of this one.")
    PLACEMENT_PENDING = "settling", _("Pool %(pool)s is placing another job's instances first.")
    PORT_IN_USE = "port", _("Port %(port)d is in use, and the job shares its network with others.")
    NO_NODES = "no_nodes", _("Pool %(pool)s has no node that takes jobs.")
    TOO_LITTLE_CPU = (
        "cpu",
        _(
            "In pool %(pool)s it needs %(count)d × %(need)s CPU; "
            "there is room for %(room)d, and the freest node has %(most)s."
        ),
    )
    TOO_LITTLE_MEMORY = (
        "memory",
        _(
            "In pool %(pool)s it needs %(count)d × %(need)s of memory; "
            "there is room for %(room)d, and the freest node has %(most)s."
        ),
    )
    TOO_LITTLE_STORAGE = (
        "storage",
        _(
            "In pool %(pool)s it needs %(count)d × %(need)s of ephemeral storage; "
            "there is room for %(room)d, and the freest node has %(most)s."
        ),
    )
    TOO_LITTLE_RESOURCE = (
        "resource",
        _(
            "In pool %(pool)s it needs %(count)d × %(need)d of %(resource)s; "
            "there is room for %(room)d, and the freest node has %(most)d."
        ),
    )
    TOO_FEW_NODES = (
        "nodes",
        _("In pool %(pool)s it needs %(count)d nodes, one for each instance; %(room)d can take one."),
    )
    TOO_LITTLE_ROOM = (
        "room",
        _("In pool %(pool)s it needs room for %(count)d instances of its size; there is room for %(room)d."),
    )
    TOO_FEW_ACCELERATORS = "accelerators", _("In pool %(pool)s it needs %(need)s; %(have)s.")

    # Failures that the cluster or Trainshed saw.
    REFUSED = "refused", _("Pool %(pool)s refused the job: %(message)s"), Category.SETUP
    INVALID = "invalid", _("The job can no longer run as it was submitted: %(message)s"), Category.SETUP
    IMAGE_PULL = "image_pull", _("The image of %(instance)s cannot be pulled: %(message)s"), Category.SETUP
    IMAGE_INVALID = (
        "image_invalid",
        _("The image name of %(instance)s is not valid: %(message)s"),
        Category.SETUP,
    )
    CONTAINER_CONFIG = (
        "container_config",
        _("The container of %(instance)s cannot be set up: %(message)s"),
        Category.SETUP,
    )
    CANNOT_START = "cannot_start", _("%(instance)s could not be started: %(message)s"), Category.SETUP
    TIME_LIMIT = "time_limit", _("The job reached its time limit of %(seconds)s s."), Category.SETUP
    DIAGNOSED = "diagnosed", "%(diagnosis)s — %(cause)s", Category.PROGRAM
    EXIT = "exit", _("%(instance)s ended with exit code %(code)s."), Category.PROGRAM
    SIGNAL = "signal", _("%(instance)s was ended by %(signal)s (exit code %(code)s)."), Category.PROGRAM
    OOM = "oom", _("%(instance)s ran out of memory: its limit is %(limit)s."), Category.PROGRAM
    OOM_UNLIMITED = (
        "oom_unlimited",
        _("%(instance)s was killed because its node ran out of memory."),
        Category.PROGRAM,
    )
    STORAGE_LIMIT = (
        "storage_limit",
        _("%(instance)s wrote more to its local disk than it may: %(message)s"),
        Category.PROGRAM,
    )
    FETCH_FAILED = "fetch_failed", _("%(instance)s could not be prepared: %(message)s"), Category.PROGRAM
    INIT_FAILED = (
        "init_failed",
        _(
            "%(instance)s did not start: its init container %(container)s, which the cluster added, "
            "ended with exit code %(code)s. %(message)s"
        ),
        Category.CLUSTER,
    )
    DELETED = (
        "deleted",
        _("The job was disrupted: %(instance)s was deleted from the cluster."),
        Category.CLUSTER,
    )
    PREEMPTED = (
        "preempted",
        _("The job was disrupted: %(instance)s had to give way to other work. %(message)s"),
        Category.CLUSTER,
    )
    PROCESS_LOST = (
        "process_lost",
        _("The job was disrupted: the process of %(instance)s vanished without a result."),
        Category.CLUSTER,
    )
    POOL_LOST = "pool_lost", _("Pool %(pool)s could not be reached for %(seconds)s s."), Category.CLUSTER
    START_DEADLINE = (
        "start_deadline",
        _("Not every instance was running after %(seconds)s s. %(cause)s"),
        Category.STALL,
    )
    NO_REPLACEMENT = (
        "no_replacement",
        _("A lost worker's replacement was not running after %(seconds)s s. %(cause)s"),
        Category.STALL,
    )
    HUNG = "hung", _("The job is hung: no progress for %(seconds)s s. %(message)s"), Category.STALL
    EVICTED = (
        "evicted",
        _("The job was disrupted: %(instance)s was evicted from node %(node)s. %(message)s"),
        Category.NODE,
    )
    NODE_LOST = (
        "node_lost",
        _("The job was disrupted: node %(node)s, which ran %(instance)s, was lost."),
        Category.NODE,
    )
    NODE_TEST_FAILED = (
        "node_test_failed",
        _("Node %(node)s did not pass its test. %(message)s"),
        Category.NODE,
    )
    NODE_REFUSED = "node_refused", _("Node %(node)s turned %(instance)s away: %(message)s"), Category.NODE

    # Failures that the diagnosis found in a log.
    HARDWARE = "hardware", _("%(who)s met a hardware fault on its %(unit)s: %(detail)s"), Category.NODE
    DRIVER = (
        "driver",
        _("%(who)s found the node's driver too old for the image: %(detail)s"),
        Category.PROGRAM,
    )
    SHARED_MEMORY = "shared_memory", _("%(who)s ran out of shared memory (/dev/shm)."), Category.PROGRAM
    CARD_MEMORY = "card_memory", _("%(who)s ran out of memory on its %(unit)s."), Category.PROGRAM
    CARD_ERROR = "card_error", _("%(who)s made an error on its %(unit)s: %(detail)s"), Category.PROGRAM
    MISSING_CARD = (
        "missing_card",
        _("%(who)s asked for more %(unit)ss than it has: %(detail)s"),
        Category.PROGRAM,
    )
    PORT_TAKEN = (
        "port_taken",
        _("%(who)s could not listen, because the port is taken: %(detail)s"),
        Category.PROGRAM,
    )
    FULL_DISK = "full_disk", _("%(who)s ran out of disk space."), Category.PROGRAM
    PROCESS_KILLED = (
        "process_killed",
        _("%(who)s was killed (SIGKILL), probably for lack of memory."),
        Category.PROGRAM,
    )
    SEGFAULT = "segfault", _("%(who)s crashed with a segmentation fault."), Category.PROGRAM
    CRASH = "crash", _("%(who)s crashed with %(detail)s."), Category.PROGRAM
    NOT_OPEN_MPI = "not_open_mpi", _("The image's MPI is not Open MPI."), Category.PROGRAM
    NO_MPI_DAEMON = (
        "no_mpi_daemon",
        _("The Launcher could not start Open MPI in a Worker: %(detail)s"),
        Category.PROGRAM,
    )
    WORKER_UNREACHABLE = (
        "worker_unreachable",
        _("The Launcher could not reach a Worker: %(detail)s"),
        Category.CLUSTER,
    )
    NAN_LOSS = "nan_loss", _("%(who)s ended when its loss became NaN."), Category.PROGRAM
    LINE_ENDINGS = "line_endings", _("%(who)s ran a script that has Windows line endings."), Category.PROGRAM
    ARGUMENTS = "arguments", _("%(who)s did not accept its arguments: %(detail)s"), Category.PROGRAM
    MISSING_MODULE = "missing_module", _("%(who)s lacks a module or library: %(detail)s"), Category.PROGRAM
    MISSING_COMMAND = "missing_command", _("%(who)s could not find a command: %(detail)s"), Category.PROGRAM
    PERMISSION = "permission", _("%(who)s was denied permission: %(detail)s"), Category.PROGRAM
    MISSING_FILE = "missing_file", _("%(who)s could not find a file: %(detail)s"), Category.PROGRAM
    COLLECTIVE_MISUSE = (
        "collective_misuse",
        _("%(who)s used the communication library wrongly: %(detail)s"),
        Category.PROGRAM,
    )
    JAX_TOO_LATE = (
        "jax_too_late",
        _("%(who)s used JAX before it called jax.distributed.initialize()."),
        Category.PROGRAM,
    )
    RAY_MEMORY = (
        "ray_memory",
        _("The memory of an instance ran low, so Ray killed a task or actor."),
        Category.PROGRAM,
    )
    RAY_NODE_LOST = (
        "ray_node_lost",
        _("The program ended because a Ray node that it was using died."),
        Category.CLUSTER,
    )
    RAY_PROCESS_LOST = (
        "ray_process_lost",
        _("The process of a Ray task or actor was lost: %(detail)s"),
        Category.PROGRAM,
    )
    RAY_INCOMPLETE = "ray_incomplete", _("The command did not start: %(detail)s"), Category.PROGRAM
    NETWORK = "network", _("%(who)s met a network fault: %(detail)s"), Category.CLUSTER
    RENDEZVOUS = "rendezvous", _("%(who)s waited in vain for other processes to join."), Category.PROGRAM
    NOT_ASSEMBLED = (
        "not_assembled",
        _("%(who)s gave up waiting for the job's other instances."),
        Category.PROGRAM,
    )
    COMMUNICATION = (
        "communication",
        _("%(who)s could not communicate with another process, and it is not known why: %(detail)s"),
        Category.PROGRAM,
    )
    LEFT_EARLY = "left_early", _("%(who)s ended while the others still needed it."), Category.PROGRAM
    UNRESPONSIVE = (
        "unresponsive",
        _("%(who)s did not arrive: the others waited for it until their time ran out."),
        Category.PROGRAM,
    )
    EXCEPTION = "exception", _("%(who)s raised %(detail)s"), Category.PROGRAM
    EXIT_MESSAGE = "exit_message", _("%(who)s exited right after it printed: %(detail)s"), Category.PROGRAM
    ENDED_ON_NAN = (
        "ended_on_nan",
        _("The last loss that the job reported is not a number (%(detail)s)."),
        Category.PROGRAM,
    )


# A queued job with one of these is not in line yet.
HELD = (Why.AWAITS_SUCCESS, Why.AWAITS_FAILURE, Why.AWAITS_END, Why.AWAITS_SWEEP)
NEVER_RAN = (Why.EARLIER_FAILED, Why.EARLIER_STOPPED, Why.EARLIER_DELETED, Why.EARLIER_SUCCEEDED)
