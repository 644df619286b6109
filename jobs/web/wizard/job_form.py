"""The fields that belong to the job as a whole, and a variable's row."""

from collections.abc import Mapping
from typing import Any

from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from core.variables import NAME
from jobs.planning import JobSpec
from jobs.planning.kinds.apps import DEFAULT_IDLE_SECONDS
from jobs.planning.plan import DEFAULT_REPLACEMENTS
from jobs.planning.spec import After, Retention, Retries
from jobs.planning.spec.schema import spelt_out
from jobs.web.wizard.fields import (
    CODE,
    Area,
    Choice,
    Duration,
    Exact,
    Flag,
    Hidden,
    Labels,
    Number,
    Numbers,
    Pairs,
    Parameters,
    Text,
    Words,
)
from jobs.web.wizard.fields import format_duration as written
from jobs.web.wizard.section import Part, Section

DEFAULTS = {name: field.default for name, field in JobSpec.model_fields.items()}


class JobForm(Section):
    name = Text(_("Name"), needed=True, placeholder="llama-sft")
    description = Area(_("Description"), rows=1)
    workspace = Choice(_("Workspace"), data_reshapes="")
    kind = Choice(_("Kind"))
    cross_pool = Flag(
        _("Cross-pool training"),
        _("One job over several pools of a federation, with a task in each."),
        data_reshapes="",
    )
    federation = Choice(_("Federation"), needed=True, data_reshapes="")
    split = Flag(
        _("Split it if no single pool has room"),
        _("Its instances then talk across pools, which is slower."),
        data_reshapes="",
    )
    min_instances = Number(
        _("Fewest instances"),
        _("Makes the job elastic: it starts, and restarts after losing a node, with as many as are free."),
        placeholder=_("All of them"),
        data_advises="",
    )
    slots = Number(_("Slots per instance"), _("Empty: one per accelerator, or 1 with none."), data_advises="")
    launcher_slots = Number(
        _("The Launcher’s slots"),
        _("With 0 it only runs mpirun."),
        placeholder=_("Automatic"),
        data_advises="",
    )
    continues = Text(
        _("Continue from job"),
        _("The ID of an earlier job, to use its $OUTPUT_DIR instead of a new one."),
        **CODE,
    )

    labels = Labels(
        _("Labels"), _("To find the job by, with commas between."), placeholder="baseline, data=v2", **CODE
    )
    parameters = Parameters(
        _("Parameters"),
        _("NAME=VALUE lines. They are variables too, and the job list shows them as columns."),
        rows=2,
        placeholder="LR=0.001",
        **CODE,
    )
    after = Numbers(
        _("Run after these jobs"), _("Their IDs. The first one's output folder is $INPUT_DIR."), **CODE
    )
    after_when = Choice(
        _("If they"),
        initial="succeeded",
        choices=[("succeeded", _("Succeed")), ("ended", _("End in any way")), ("failed", _("Fail"))],
    )

    priority = Number(_("Priority"), placeholder=DEFAULTS["priority"], data_advises="")
    preemptible = Flag(
        _("Preemptible"),
        _("It may use what is idle beyond the quota. To give way, it is stopped and queued again."),
        data_advises="",
    )
    time_limit_seconds = Duration(
        _("Time limit"),
        _("Such as 12h or 3d. A short job may start ahead of its turn."),
        placeholder=_("None"),
        data_advises="",
    )
    start_deadline_seconds = Duration(
        _("Start deadline"),
        _("From leaving the queue until every instance runs."),
        placeholder=written(DEFAULTS["start_deadline_seconds"]),
    )
    stop_grace_seconds = Duration(
        _("Time to save on stop"),
        _("Between SIGTERM and SIGKILL. Leave room for a checkpoint."),
        placeholder=written(DEFAULTS["stop_grace_seconds"]),
    )
    success_policy = Choice(
        _("The job succeeds when"),
        initial="all",
        choices=[
            ("all", _("All workers succeed")),
            ("leader", _("The leader succeeds")),
            ("any", _("Any one instance succeeds")),
        ],
    )
    port = Number(_("Port"), _("Where the instances meet."), placeholder=_("Automatic"))
    ports = Pairs(
        _("Ports to open in the browser"),
        _("A name and a number for each page that your program serves."),
        placeholder="dashboard=8265, demo=7860",
        **CODE,
    )
    idle_seconds = Duration(
        _("Stop when idle for"),
        _("Idle means that nobody uses it, and that it computes nothing."),
        placeholder=written(DEFAULT_IDLE_SECONDS),
    )
    one_per_node = Flag(_("One instance per node"), data_advises="")

    retries__limit = Number(
        _("Retries"), _("All ranks restart together, with the same $OUTPUT_DIR."), placeholder=Retries().limit
    )
    retries__backoff_seconds = Duration(
        _("Pause before the first retry"), placeholder=written(Retries().backoff_seconds)
    )
    retries__on_user_error = Flag(
        _("Retry when my program fails, too"), _("Otherwise only faults of the cluster are retried.")
    )
    replacements = Number(
        _("Lost workers to replace"),
        _("The job runs on while a new worker joins. One more loss fails the attempt."),
        placeholder=DEFAULT_REPLACEMENTS,
    )
    silence__seconds = Duration(
        _("Silence limit"),
        _("A job without progress for this long is hung. Empty: only if it is seen to be stuck."),
        placeholder=_("Automatic"),
    )
    silence__restart = Flag(_("Restart a hung job"))
    node_test = Flag(
        _("Test the nodes first"),
        _("The job moves away from a node that fails. The test needs Python in the image."),
    )
    retention__when = Choice(
        _("Keep the containers"),
        _("To look around in them after the command ends. They hold their resources meanwhile."),
        choices=[("", _("Never")), ("on_failure", _("After a failure")), ("always", _("Always"))],
    )
    retention__seconds = Duration(_("Keep them for"), initial=written(Retention().seconds))
    curves = Words(
        _("More curves"),
        _("Keys to plot from the log, besides loss, accuracy, learning rate and throughput."),
        placeholder="reward, grad_norm",
        **CODE,
    )

    folds = {
        "experiment": ("labels", "parameters", "after"),
        "scheduling": (
            "priority",
            "preemptible",
            "time_limit_seconds",
            "start_deadline_seconds",
            "stop_grace_seconds",
            "success_policy",
            "port",
            "one_per_node",
        ),
        "recovery": (
            "retries__limit",
            "retries__backoff_seconds",
            "retries__on_user_error",
            "silence__seconds",
            "silence__restart",
            "node_test",
            "retention__when",
            "retention__seconds",
            "curves",
        ),
    }

    @classmethod
    def fill(cls, values: QueryDict, prefix: str, part: Mapping[str, Any]) -> None:
        shown = {"cross_pool": is_cross_pool(part), **part}
        if part.get("retention") is not None:
            shown["retention"] = Retention().model_dump() | part["retention"]
        after = [After.model_validate(spelt_out(each)) for each in part.get("after") or []]
        is_alike = len({each.when for each in after}) == 1
        shown["after"] = [each.job if is_alike else each.short for each in after]
        super().fill(values, prefix, shown | ({"after_when": after[0].when} if is_alike else {}))

    def part(self) -> Part:
        part = super().part()
        if part.pop("cross_pool", False):
            part.pop("split", None)
        elif not part.get("split"):
            part.pop("federation", None)
        if (when := part.pop("after_when", "succeeded")) != "succeeded" and "after" in part:
            part["after"] = [each if ":" in each else f"{each}:{when}" for each in part["after"]]
        if not self.text("retention__when"):
            part.pop("retention", None)
            self.errors.pop("retention__seconds", None)
        return part


def is_cross_pool(spec: Mapping[str, Any]) -> bool:
    first, *others = spec.get("tasks") or [{}]
    has_choice = not first.get("pool") or first.get("other_pools") or spec.get("split")
    return bool(others or (spec.get("federation") and not has_choice))


class VariableForm(Section):
    name = Text(_("Variable name"), placeholder=_("NAME"), **CODE)
    value = Exact(_("Value"), rows=1, placeholder=_("value"), **CODE)
    secret = Flag(_("Secret"))
    sealed = Hidden()

    def __init__(self, values: QueryDict, prefix: str = "") -> None:
        super().__init__(values, prefix)
        if self.text("secret") and NAME.fullmatch(self.text("name")):
            self.main_field = "value"


class PasteForm(Section):
    lines = Area(_("NAME=VALUE lines"), rows=4, placeholder="NCCL_DEBUG=INFO\nEPOCHS=10", **CODE)
