"""Fits a script's #SBATCH directives to the job's resources, and writes the sbatch line."""

import math
import re
import shlex
from dataclasses import dataclass

from jobs.planning.kinds.slurm.directives import Directive, Header, cards, count, megabytes, seconds
from pools.sizes import Size

SCRIPT = "/usr/config/user_script"
# What Slurm is told of a node whose CPU or memory the job does not limit.
UNLIMITED_CPUS = 256
UNLIMITED_MEGABYTES = 4 * 1024**2
# These say nothing about the cluster that the script was written for.
HONOURED = (
    "job-name",
    "output",
    "error",
    "input",
    "open-mode",
    "chdir",
    "comment",
    "distribution",
    "propagate",
    "signal",
)
ALREADY_SO = ("exclusive", "no-requeue", "wait-all-nodes", "wait", "parsable", "quiet")


@dataclass(frozen=True)
class Submission:
    header: Header
    options: dict[str, str]  # Those of the sbatch line.
    cpus: int  # Of one node, like the next.
    megabytes: int

    @property
    def line(self) -> str:
        options = [str(Directive(name, value, 0)) for name, value in self.options.items()]
        return shlex.join(["sbatch", *options])

    def keeps(self, directive: Directive) -> bool:
        return directive.name in HONOURED + ALREADY_SO or self.options.get(directive.name) == directive.value

    def script(self, text: str) -> str:
        """Return the script with unusable directives commented out.

        The sbatch line cannot undo one such as --constraint.
        """
        dropped = {each.line for each in self.header.directives if not self.keeps(each)}
        dropped.update(each.line for each in self.header.problems)
        lines = enumerate(text.split("\n"), 1)
        return "".join(f"#{line}\n" if number in dropped else f"{line}\n" for number, line in lines)


def fit(header: Header, nodes: int, size: Size, job_name: str, time_limit: int | None) -> Submission:
    asked = {name: directive.value for name, directive in header.options.items()}
    cores = math.ceil(size.cpu / 1000)
    # Slurm wants a CPU for each task, and there is a task for each card.
    room = max(cores or UNLIMITED_CPUS, size.accelerators)
    per_node, tasks = fit_tasks(header, nodes, room, size.accelerators)
    per_task = count(asked.get("cpus-per-task", ""))
    if not per_task or per_task * per_node > room:
        per_task = max(1, cores // per_node)
    cpus = max(cores, size.accelerators, per_node * per_task)
    memory = size.memory // 1024**2 or UNLIMITED_MEGABYTES

    options = {
        "job-name": re.sub(r"[^\w.-]+", "_", job_name)[:64],
        **{name: asked[name] for name in HONOURED if asked.get(name)},
        "nodes": str(nodes),
        **tasks,
        "cpus-per-task": str(per_task),
        **fit_cards(asked, nodes, size.accelerators, per_node if "ntasks-per-node" in tasks else 0),
        **fit_memory(asked, memory, cpus, size),
        "exclusive": "",
    }
    wanted = seconds(asked.get("time", ""))
    if wanted and wanted <= (time_limit or wanted):
        options["time"] = asked["time"]
    if "export" in asked:
        # Without ALL, the script would lose the image's and the job's variables.
        named = [
            item for item in asked["export"].split(",") if item.upper() not in ("ALL", "NONE", "NIL", "")
        ]
        options["export"] = ",".join(["ALL", *named])
    return Submission(header, options, cpus, memory)


def fit_tasks(header: Header, nodes: int, room: int, own_cards: int) -> tuple[int, dict[str, str]]:
    """Return the most tasks on one node, and the options that say so."""
    options = header.options

    def number(name: str) -> int | None:
        return count(options[name].value) if name in options else None

    total, per_node = number("ntasks"), number("ntasks-per-node")
    its_nodes = number("nodes") or nodes
    spread = per_node or math.ceil((total or 1) / its_nodes)
    its_cards = [cards(options[name]) for name in ("gres", "gpus-per-node") if name in options]
    one_for_each_card = spread in its_cards or "gpus-per-task" in options
    if own_cards and (spread > room or (one_for_each_card and spread > own_cards)):
        spread = own_cards
    spread = min(spread, room)
    if total and not per_node and spread * (nodes - 1) < total < spread * nodes and total >= nodes:
        return spread, {"ntasks": str(total)}
    return spread, {"ntasks": str(spread * nodes), "ntasks-per-node": str(spread)}


def fit_cards(asked: dict[str, str], nodes: int, own: int, tasks_per_node: int) -> dict[str, str]:
    if not own:
        return {}
    if "gpus-per-task" in asked and tasks_per_node and own % tasks_per_node == 0:
        return {"gpus-per-task": str(own // tasks_per_node)}
    # Each form sets a variable of its own, which the script may read.
    options = {"gpus-per-node": str(own)} if "gpus-per-node" in asked else {"gres": f"gpu:{own}"}
    return options | ({"gpus": str(own * nodes)} if "gpus" in asked else {})


def fit_memory(asked: dict[str, str], memory: int, cpus: int, size: Size) -> dict[str, str]:
    for name, times in (("mem", 1), ("mem-per-cpu", cpus), ("mem-per-gpu", size.accelerators)):
        wanted = megabytes(asked.get(name, ""))
        if wanted is not None and times and wanted * times <= memory:
            return {name: asked[name]}
    return {"mem": f"{memory}M"} if size.memory else {}
