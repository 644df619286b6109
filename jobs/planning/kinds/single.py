"""One container that runs one command."""

from collections.abc import Iterable

from django.utils.translation import gettext_lazy

from core.languages import gettext
from jobs.planning.findings import Finding, error
from jobs.planning.kinds.base import Kind, ReplicaRole
from jobs.planning.plan import Plan, ResolvedSpec
from jobs.planning.spec import Task


class Single(Kind):
    name = "single"
    label = gettext_lazy("Single")
    summary = gettext_lazy("One instance runs your command.")
    roles = (ReplicaRole("main", gettext_lazy("Main"), leader=True, numbered=False),)
    distributed = False

    def counts(self, resolved: ResolvedSpec, task: Task) -> dict[str, int]:
        return {"main": 1}

    def port_count(self, plan: Plan) -> int:
        return 0

    def check(self, plan: Plan) -> Iterable[Finding]:
        if plan.spec.tasks[0].instances > 1:
            message = gettext("A single job has one instance. For more, choose a distributed kind.")
            yield error("tasks.0.instances", message)
