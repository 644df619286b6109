"""Apps: jobs of one instance that serve pages to their owner, and stop when nobody uses them."""

import re
from collections.abc import Iterable
from dataclasses import replace

from django.utils.translation import gettext_lazy

from core.languages import gettext
from jobs.planning.findings import Finding, error, warning
from jobs.planning.kinds.single import Single
from jobs.planning.kinds.stand_ins import stand_ins
from jobs.planning.plan import InstancePlan, Plan, Variables
from jobs.runtime import script

DEFAULT_IDLE_SECONDS = 3600


class App(Single):
    is_app = True
    options = ("idle_seconds",)
    programs: tuple[str, ...]  # apps/start.sh stands in for these.
    has_terminal = True
    control_files: dict[str, str] = {}  # Scripts of jobs/runtime, by their path in the control folder.

    def port_count(self, plan: Plan) -> int:
        return 1

    def environment(self, plan: Plan, instance: InstancePlan) -> Variables:
        shared: Variables = {"TRAINSHED_SHARED_NETWORK": "1"} if plan.resolved.shares_network else {}
        return {"TRAINSHED_PORT": str(plan.port), **shared}

    def complete(self, plan: Plan) -> Plan:
        files = {path: script(source) for path, source in self.control_files.items()}
        files |= stand_ins(self.programs, "apps/start.sh")
        return replace(plan, control_files=files, needs_key=True, needs_account=self.has_terminal)

    def check(self, plan: Plan) -> Iterable[Finding]:
        yield from super().check(plan)
        if self.name in plan.spec.ports:
            yield error("ports", gettext("This kind has a port named %(name)s already."), name=self.name)
        if not re.search(rf"(?<![\w/.-]){self.programs[0]}\b", plan.leader.command):
            message = gettext("The page opens only if the command starts it by name: %(command)s")
            yield warning("tasks.0.command", message, command=self.default_command)


class Notebook(App):
    name = page = "notebook"
    label = gettext_lazy("Notebook")
    summary = gettext_lazy("JupyterLab in your browser. It stops when idle.")
    notes = gettext_lazy(
        "If the image lacks JupyterLab, put <code>pip install jupyterlab</code> on a line before. "
        "Only what you save in $OUTPUT_DIR or on a mount outlives the job."
    )
    default_command = sample_command = "jupyter lab"
    default_port = 8888
    programs = ("jupyter", "jupyter-lab")
    control_files = {"jupyter/jupyter_server_config.py": "apps/jupyter_server_config.py"}


class CodeServer(App):
    name = page = "code-server"
    label = gettext_lazy("code-server")
    summary = gettext_lazy("VS Code in your browser. It stops when idle.")
    notes = gettext_lazy(
        "The image must have code-server. Only what you save in $OUTPUT_DIR or on a mount outlives the job."
    )
    default_command = sample_command = "code-server"
    default_port = 8080
    programs = ("code-server",)


class TensorBoard(App):
    name = page = "tensorboard"
    label = gettext_lazy("TensorBoard")
    summary = gettext_lazy("TensorBoard on the folders that you mount. It stops when idle.")
    notes = gettext_lazy(
        "If the image lacks TensorBoard, put <code>pip install tensorboard</code> on a line before."
    )
    default_command = sample_command = "tensorboard --logdir /mnt"
    default_port = 6006
    programs = ("tensorboard",)
    has_results = has_terminal = False
