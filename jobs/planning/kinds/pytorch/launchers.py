"""Finds the launcher lines of a command that would not start one job on all of its instances."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from core.languages import gettext as _
from jobs.planning import shell
from jobs.planning.findings import Finding, error, warning
from jobs.planning.plan import InstancePlan, Plan
from jobs.planning.render.variables import chosen, shared

# launcher.sh stands in for these.
PROGRAMS = ("torchrun", "accelerate", "accelerate-launch", "deepspeed")
MODULES = {
    "torch.distributed.run": "torchrun",
    "torch.distributed.launch": "torchrun",
    "accelerate.commands.launch": "accelerate",
    "deepspeed.launcher.runner": "deepspeed",
}
RUN_THE_REST = {"uv", "conda", "mamba", "micromamba", "poetry", "pixi"}
SEPARATE_COPIES = "SEPARATE_COPIES"
LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|0\.0\.0\.0)\b.*")
COUNTS, RANKS = ("nnodes", "num_machines", "num_nodes"), ("node_rank", "machine_rank")
ADDRESSES = ("master_addr", "main_process_ip", "rdzv_endpoint")
FLAGS = {"standalone", "multi_gpu", "cpu", "use_deepspeed", "use_fsdp", "no_ssh", "no_python", "use_env"}


@dataclass(frozen=True)
class LauncherOption:
    name: str  # With underscores, and without dashes.
    value: str | None  # None unless it is literal.
    start: int
    end: int


@dataclass(frozen=True)
class LauncherCall:
    launcher: str
    words: tuple[shell.Word, ...]  # From the program to the launcher's name, such as `python -m ...`.
    options: tuple[LauncherOption, ...]

    @property
    def bypasses_path(self) -> bool:
        """Whether it would start Accelerate or DeepSpeed without the job's size and addresses."""
        by_name = len(self.words) == 1 and self.words[0].value in PROGRAMS
        arranged = any(each.name in (*COUNTS, "hostfile", "H", "config_file") for each in self.options)
        return not (by_name or arranged or self.launcher == "torchrun")


def calls(command: str) -> Iterator[LauncherCall]:
    for each in shell.commands(command):
        for position, word in enumerate(words := each.call):
            name = MODULES.get(word.value) or word.basename
            through = position == 0 or each.program in RUN_THE_REST or word.value in MODULES
            if name in PROGRAMS and through and (each.program not in RUN_THE_REST or words[1].value == "run"):
                rest = words[position + 1 :]
                if name == "accelerate" and word.value not in MODULES:
                    if not rest or rest[0].value != "launch":
                        break
                    rest = rest[1:]
                yield LauncherCall(name.removesuffix("-launch"), words[: position + 1], tuple(_options(rest)))
                break


def check_launchers(plan: Plan, instances: list[InstancePlan], field: str) -> Iterator[Finding]:
    """Check the launcher calls of `instances`, which are those of one pool that run the same command."""
    first, count = instances[0], len(plan.instances)
    variables = shared(plan.resolved, first.pool) | chosen(plan.resolved, first.pool)
    unit = plan.resolved.pools[first.pool].profile.unit
    for call in calls(first.command):
        if plan.spec.min_instances:
            yield from _check_elastic(call, field)
        yield from _check_numbers(call, count, first.size.accelerators, unit, field)
        if count == 1 or SEPARATE_COPIES in first.command or SEPARATE_COPIES in variables:
            continue
        if wrong := _wrong_options(call, plan, instances):
            given = " ".join(first.command[each.start : each.end] for each in wrong)
            message = _("With %(options)s, the %(count)d instances would not train together. Write: %(line)s")
            yield error(field, message, options=given, count=count, line=_line(first.command, call, wrong))
        elif call.bypasses_path:
            message = _(
                "Started this way, each of the %(count)d instances would train alone. Write: %(line)s"
            )
            yield error(field, message, count=count, line=_line(first.command, call, []))


def corrected(plan: Plan, instances: list[InstancePlan]) -> str:
    """Return the command as it should be. It is unchanged if nothing is wrong."""
    command = instances[0].command
    for call in reversed(list(calls(command))):
        command = _corrected(command, call, _wrong_options(call, plan, instances))
    return command


def _options(words: tuple[shell.Word, ...]) -> Iterator[LauncherOption]:
    """Yield a launcher's options. They end at the script, whose own options follow."""
    waiting = list(reversed(words))
    while waiting and (word := waiting.pop()).value.startswith("-") and word.value not in ("-m", "--module"):
        name, joined, value = word.value.lstrip("-").partition("=")
        name, last = name.replace("-", "_"), word
        follows = waiting and not re.search(r"^-|\.(py|sh)$", waiting[-1].value)
        if not joined and name not in FLAGS and follows:
            last = waiting.pop()
            value = last.value
        yield LauncherOption(name, value if last.literal else None, word.start, last.end)


def _wrong_options(call: LauncherCall, plan: Plan, instances: list[InstancePlan]) -> list[LauncherOption]:
    def is_wrong(name: str, value: str) -> bool:
        if name in RANKS:
            return [str(each.rank) for each in instances] != [value]
        if name in ADDRESSES:
            on_leaders_host = plan.resolved.pools[instances[0].pool].local or instances == [plan.leader]
            return bool(LOOPBACK.fullmatch(value)) and (not on_leaders_host or value.endswith(":0"))
        if name == "num_processes":
            return value.isdecimal() and int(value[:9]) < len(plan.instances)
        if name in ("include", "exclude"):
            return value.startswith("localhost")
        return name == "standalone" or (name in COUNTS and value in ("1", "1:1"))

    wrong = [each for each in call.options if each.value is not None and is_wrong(each.name, each.value)]
    if any(each.name == "rdzv_endpoint" for each in wrong):
        wrong += [each for each in call.options if each.name == "rdzv_backend"]
    return sorted(wrong, key=lambda each: each.start)


def _check_elastic(call: LauncherCall, field: str) -> Iterator[Finding]:
    message = _("The number of instances may differ in each attempt. Leave out --%(option)s.")
    for option in call.options:
        if option.name in (*COUNTS, "num_processes") and option.value:
            yield error(field, message, option=option.name)


def _check_numbers(call: LauncherCall, count: int, cards: int, unit: str, field: str) -> Iterator[Finding]:
    for option in call.options:
        if not (option.value and re.fullmatch(r"[0-9]{1,9}", option.value)):
            continue
        given = int(option.value)
        if option.name in COUNTS and given not in (1, count):
            message = _("--%(option)s is %(given)s, but the job has %(count)d. Write $NNODES.")
            yield warning(field, message, option=option.name, given=given, count=count)
        elif option.name == "nproc_per_node" and given != (cards or 1):
            message = _(
                "--%(option)s is %(given)s, but the number of %(unit)ss per instance is %(count)d. "
                "Write $NPROC_PER_NODE."
            )
            yield warning(field, message, option=option.name, given=given, count=cards, unit=unit)


def _corrected(command: str, call: LauncherCall, wrong: list[LauncherOption]) -> str:
    for each in reversed(wrong):
        command = re.sub(r"(?:[ \t]|\\\n)+\Z", "", command[: each.start]) + command[each.end :]
    if call.bypasses_path or (call.launcher != "torchrun" and len(call.words) > 1 and wrong):
        lacks_subcommand = call.words[-1].value.endswith("launch")
        name = call.launcher + (" launch" if lacks_subcommand else "")
        command = command[: call.words[0].start] + name + command[call.words[-1].end :]
    return command


def _line(command: str, call: LauncherCall, wrong: list[LauncherOption]) -> str:
    text = _corrected(command, call, wrong)[call.words[0].start :].replace("\\\n", " ")
    return " ".join(text.partition("\n")[0].split())[:300]
