"""Every reason for the state of a job or an instance: its wording, and whose fault it is."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from django.utils.translation import gettext_lazy as _

from accounts.rewording import reword


class Fault(Enum):
    """What a failure says about trying again."""

    NONE = "none"
    SETUP = "setup"  # The same spec would fail in the same way.
    PROGRAM = "program"  # Retried if the user asks for it, or if the log blames the hardware.
    CLUSTER = "cluster"
    NODE = "node"  # Retried away from the node.


WORDING: dict[Fault, dict[str, Any]] = {
    Fault.NONE: {
        "": "",
        "text": "%(message)s",
        # Jobs.
        "submitted": _("Submitted by %(user)s."),
        "queued": _("Waiting for its turn."),
        "retrying": _("Attempt %(attempt)s will start after a pause of %(seconds)s s. %(cause)s"),
        "failing": _("%(cause)s The job is being wound down, and its logs read for the cause."),
        "clearing": _("%(cause)s The attempt is being wound down, and another may follow."),
        "admitted": _("Admitted. Its instances are being created."),
        "starting": _("Starting: %(ready)s of %(total)s instances are up."),
        "in_cluster_queue": _("Waiting in the queue of pool %(pool)s. %(message)s"),
        "running": _("Every instance is running."),
        "finishing": _("%(done)s of %(total)s instances have finished."),
        "pool_says": _("Waiting for pool %(pool)s: %(message)s"),
        "pool_unreachable": _("Pool %(pool)s cannot be reached, so what is shown here may be out of date."),
        "pool_unreachable_for_now": _(
            "Pool %(pool)s cannot be reached. The job goes on if it is back within %(seconds)s s."
        ),
        "pool_back": _("Pool %(pool)s can be reached again."),
        "awake": _("The job is writing to its log again."),
        "stopping": _("Stopping. The program has %(seconds)s s to save its work."),
        "stop_requested": _("%(user)s asked to stop the job."),
        "stopped": _("Stopped on request."),
        "succeeded": _("The command ended with exit code 0."),
        "priority_changed": _("%(user)s set the priority to %(priority)s."),
        "retained": _("The containers are kept for %(seconds)s s, and hold their cards until then."),
        "release_requested": _("%(user)s asked to release the containers."),
        "released": _("Everything that the job held is free again."),
        "withdrawn": _("The queue of pool %(pool)s did not let its part in, so the rest was withdrawn."),
        # Instances.
        "unschedulable": _("No node can take %(instance)s yet: %(message)s"),
        "preparing": _("%(instance)s is fetching its image and mounting its storage."),
        "held_up": _("%(instance)s is held up: %(message)s"),
        "fetching": _("%(instance)s is fetching its code and tools."),
        "halted": _("Ended with the job."),
    },
    Fault.SETUP: {
        "refused": _("Pool %(pool)s refused the job: %(message)s"),
        "invalid": _("The job can no longer run as it was submitted: %(message)s"),
        "image_pull": _("The image of %(instance)s cannot be pulled: %(message)s"),
        "image_invalid": _("The image name of %(instance)s is not valid: %(message)s"),
        "container_config": _("The container of %(instance)s cannot be set up: %(message)s"),
        "cannot_start": _("%(instance)s could not be started: %(message)s"),
        "time_limit": _("The job reached its time limit of %(seconds)s s."),
    },
    Fault.PROGRAM: {
        "diagnosed": "%(diagnosis)s — %(cause)s",
        "exit": _("%(instance)s ended with exit code %(code)s."),
        "signal": _("%(instance)s was ended by %(signal)s (exit code %(code)s)."),
        "oom": _("%(instance)s ran out of memory: its limit is %(limit)s."),
        "oom_unlimited": _("%(instance)s was killed because its node ran out of memory."),
        "storage_limit": _("%(instance)s wrote more to its local disk than it may: %(message)s"),
        "fetch_failed": _("%(instance)s could not be prepared: %(message)s"),
    },
    Fault.CLUSTER: {
        "deleted": _("The job was disrupted: %(instance)s was deleted from the cluster."),
        "preempted": _("The job was disrupted: %(instance)s had to give way to other work. %(message)s"),
        "process_lost": _("The job was disrupted: the process of %(instance)s vanished without a result."),
        "pool_lost": _("Pool %(pool)s could not be reached for %(seconds)s s."),
        "start_deadline": _("Not every instance was running after %(seconds)s s. %(cause)s"),
        "hung": _("The job is hung: no output for %(seconds)s s. Rank %(rank)s went quiet first."),
    },
    Fault.NODE: {
        "evicted": _("The job was disrupted: %(instance)s was evicted from node %(node)s. %(message)s"),
        "node_lost": _("The job was disrupted: node %(node)s, which ran %(instance)s, was lost."),
        "node_refused": _("Node %(node)s turned %(instance)s away: %(message)s"),
    },
}
FAULTS = {code: fault for fault, sentences in WORDING.items() for code in sentences}


@dataclass(frozen=True)
class Reason:
    code: str = ""
    args: dict[str, Any] = field(default_factory=dict)

    @property
    def fault(self) -> Fault:
        return FAULTS[self.code]

    @property
    def sentence(self) -> str:
        args = self.args
        if "cause" in args:
            args = args | {"cause": Reason(*args["cause"]).sentence}
        if "message" in args:
            args = args | {"message": reword(args["message"])}
        if self.code == "diagnosed":
            # That package imports the models, which import this module.
            from jobs.diagnosis.causes import sentence_of

            args = args | {"diagnosis": sentence_of(args["code"], args["rank"], args["detail"])}
        return (str(WORDING[self.fault][self.code]) % args).strip()


def because(code: str, /, cause: Reason | None = None, **args: Any) -> Reason:
    """A reason with the arguments that its sentence names. `cause` is another one, quoted inside it."""
    # PostgreSQL's JSON has no place for NUL, and these texts come from programs' output.
    args = {name: each.replace("\0", "") if isinstance(each, str) else each for name, each in args.items()}
    return Reason(code, args if cause is None else args | {"cause": [cause.code, cause.args]})
