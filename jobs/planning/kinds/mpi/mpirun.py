"""Finds the mpirun calls in a command, and writes the recommended one."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from jobs.planning import shell
from pools.profiles.schema import ProfileSettings

RADIX_FROM_INSTANCES = 65
RING_FROM_CARDS = 1000
DEBUG = {"NCCL_DEBUG": "INFO"}
ROCE = {"NCCL_IB_TC": "106"}
RDMA = {"NCCL_CROSS_NIC": "0"}
ROCE_ONLY = ("NCCL_IB_GID_INDEX", *ROCE)
# These differ between clusters, and a wrong value fails the first collective.
FROM_PROFILE = ("NCCL_IB_GID_INDEX", "NCCL_SOCKET_IFNAME")
# Open MPI 4 takes these with one dash or two, and 5 only with two.
TWO_DASHES = {"-bind-to", "-map-by", "-rank-by"}
PLAIN_PROGRAM = re.compile(r"python[\d.]* ")
PLACEHOLDER = "python train.py"

LAUNCHERS = {"mpirun", "mpiexec", "orterun"}
ONLY_NAME_IT = {"which", "echo", "printf", "type", "command", "ls"}
MCA = {"mca", "gmca", "prtemca", "pmixmca", "omca"}
PROCESS_COUNT = {"np", "n", "c"}
# fmt: off
TAKES_VALUE = PROCESS_COUNT | {
    "N", "H", "x", "am", "app", "bind-to", "cpu-list", "cpu-set", "default-hostfile", "display", "host",
    "hostfile", "machinefile", "map-by", "npernode", "npersocket", "output", "output-filename", "path",
    "prefix", "rank-by", "rankfile", "rf", "stdin", "timeout", "tune", "wd", "wdir",
}
# fmt: on


@dataclass(frozen=True)
class MpirunCall:
    launcher: str
    options: dict[str, str]  # As written, by name. An MCA parameter or a variable stands under its own.
    program: str
    span: tuple[int, int]  # In the command.
    lacks_dash: tuple[int, ...] = ()  # The positions in the command.

    @property
    def processes(self) -> int | None:
        """Where -np is a plain number, and the call starts one program."""
        given = next((self.options[name] for name in sorted(PROCESS_COUNT) if name in self.options), "")
        number = re.fullmatch(r"-+\w+[= ]['\"]?([0-9]{1,9})['\"]?", given)
        return int(number[1]) if number and " : " not in self.program else None


def calls(command: str) -> Iterator[MpirunCall]:
    """Yield the mpirun calls that start a program."""
    if not any(name in command for name in LAUNCHERS):
        return
    for found in shell.commands(command):
        starts = [n for n, word in enumerate(found.words) if word.basename in LAUNCHERS]
        if starts and found.program not in ONLY_NAME_IT:
            call = read_call(found.words[starts[0] :])
            if call.program:
                yield call


def read_call(written: tuple[shell.Word, ...]) -> MpirunCall:
    launcher, *words = (word.text for word in written)
    options, lacks_dash = {}, []
    position = 0
    while position < len(words) and words[position].startswith("-"):
        if words[position] in TWO_DASHES:
            lacks_dash.append(written[1 + position].start)
        name, equals, _value = words[position].lstrip("-").partition("=")
        values = 1 if name in TAKES_VALUE and not equals else 0
        own = words[position : position + (3 if name in MCA else 1 + values)]
        if name in (*MCA, "x") and own[1:]:
            name = own[1].strip("'\"").partition("=")[0].replace("plm_ssh_", "plm_rsh_")
        options[name] = " ".join(own)
        position += len(own)
    span = written[0].start, written[-1].end
    return MpirunCall(launcher, options, " ".join(words[position:]), span, tuple(lacks_dash))


def for_any_version(command: str) -> str:
    """Return the command with two dashes wherever Open MPI 5 needs them."""
    if not any(option in command.split() for option in TWO_DASHES):
        return command
    cuts = sorted({position for call in calls(command) for position in call.lacks_dash})
    return "-".join(command[start:end] for start, end in pairwise([0, *cuts, len(command)]))


def required_flags(instances: int) -> dict[str, str]:
    """Return the flags that mpirun needs here, by the name under which an `MpirunCall` holds each."""
    flags = {
        "allow-run-as-root": "--allow-run-as-root",
        # Open MPI 5 takes these two only with two dashes.
        "bind-to": "--bind-to none",
        "map-by": "--map-by slot",
        "pml": "-mca pml ob1",
        "btl": "-mca btl ^openib",
        "plm_rsh_num_concurrent": "-mca plm_rsh_num_concurrent 300",
        "plm_rsh_no_tree_spawn": "-mca plm_rsh_no_tree_spawn 1",
    }
    if instances >= RADIX_FROM_INSTANCES:
        flags["routed_radix"] = "-mca routed_radix 600"
    return flags


def nccl_variables(profile: ProfileSettings, cards: int) -> dict[str, str]:
    """Return NCCL's usual variables, unless the pool's profile has its own values."""
    if not cards or profile.vendor == "ascend":
        return {}
    usual = {"none": {}, "ib": DEBUG | RDMA, "roce": DEBUG | ROCE | RDMA}[profile.network]
    usual |= {name: "" for name in FROM_PROFILE if name in profile.env and usual}
    if cards >= RING_FROM_CARDS:
        usual["NCCL_ALGO"] = "RING"
    return {name: profile.env.get(name, value) for name, value in usual.items()}


def recommended(
    command: str, instances: int, slots: int, variables: dict[str, str], more: Sequence[str] = ()
) -> str:
    """Return the command with its first mpirun call made right. Its program and the rest stay."""
    plain = PLAIN_PROGRAM.match(command) and not re.search(r"[\n;&|()]", command)
    call = next(
        calls(command), MpirunCall("mpirun", {}, command if plain else PLACEHOLDER, (0, len(command)))
    )
    required = required_flags(instances)
    exports = {name: f"-x {name}={shlex.quote(value)}" for name, value in variables.items()}
    ours = {*required, *exports, *PROCESS_COUNT}
    if ROCE.keys().isdisjoint(variables):
        ours.update(ROCE_ONLY)
    further = [text for name, text in call.options.items() if name not in ours] + list(more)
    flags, nccl = list(required.values()), list(exports.values())
    groups = [[call.launcher, *flags[:3]], flags[3:5], flags[5:7], flags[7:], nccl[:3], nccl[3:], further]
    line = " \\\n  ".join([*(" ".join(group) for group in groups if group), f"-np {slots}", call.program])
    return command[: call.span[0]] + line + command[call.span[1] :]
