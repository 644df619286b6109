"""Finds the mpirun calls in a command, and writes the recommended one."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from pools.profiles.schema import Profile

RADIX_FROM_INSTANCES = 65
RING_FROM_CARDS = 1000
ROCE_ONLY = {"NCCL_IB_GID_INDEX": "3", "NCCL_IB_TC": "106"}
RDMA = {"NCCL_CROSS_NIC": "0", "NCCL_SOCKET_IFNAME": "eth0"}
PLAIN_PROGRAM = re.compile(r"python[\d.]* ")
PLACEHOLDER = "python train.py"

# A comment, a separator, or a word with its quotes. A quote that is not closed is passed over.
TOKEN = re.compile(r"""#[^\n]*|[\n;&|()]|(?:>&|[^\s;&|()'"\\$]|\$\([^()]*\)|\$|\\.|'[^']*'|"[^"]*")+""")
SEPARATORS = set("\n;&|()")
LAUNCHERS = {"mpirun", "mpiexec", "orterun"}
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
class Call:
    launcher: str
    options: dict[str, str]  # As written, by name. An MCA parameter or a variable stands under its own.
    program: str
    span: tuple[int, int]  # In the command.

    @property
    def processes(self) -> int | None:
        """Where -np is a plain number, and the call starts one program."""
        given = next((self.options[name] for name in sorted(PROCESS_COUNT) if name in self.options), "")
        number = re.fullmatch(r"-+\w+[= ]['\"]?([0-9]{1,9})['\"]?", given)
        return int(number[1]) if number and " : " not in self.program else None


def calls(command: str) -> Iterator[Call]:
    """Those that start a program."""
    words: list[re.Match[str]] = []
    previous = ""
    for token in TOKEN.finditer(command.replace("\\\n", "  ") + "\n"):
        text = token[0]
        if text in SEPARATORS or text.startswith("#"):
            if words and (call := read_call(words)).program:
                yield call
            words = []
        elif words or (
            text.rpartition("/")[2] in LAUNCHERS and previous not in ("which", "echo", "type", "-v")
        ):
            words.append(token)
        previous = text


def read_call(tokens: list[re.Match[str]]) -> Call:
    launcher, *words = (token[0] for token in tokens)
    options = {}
    position = 0
    while position < len(words) and words[position].startswith("-"):
        name, equals, _value = words[position].lstrip("-").partition("=")
        taken = 2 if name in MCA else int(name in TAKES_VALUE and not equals)
        own = words[position : position + 1 + taken]
        if name in (*MCA, "x") and own[1:]:
            name = own[1].strip("'\"").partition("=")[0].replace("plm_ssh_", "plm_rsh_")
        options[name] = " ".join(own)
        position += len(own)
    return Call(launcher, options, " ".join(words[position:]), (tokens[0].start(), tokens[-1].end()))


def required_flags(instances: int) -> dict[str, str]:
    """By the name under which a Call holds each."""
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


def nccl_variables(profile: Profile, cards: int) -> dict[str, str]:
    """The usual values, unless the pool's profile has its own."""
    if not cards or profile.vendor == "ascend":
        return {}
    usual = {"none": {}, "ib": RDMA, "roce": ROCE_ONLY | RDMA}[profile.network]
    usual = usual and {"NCCL_DEBUG": "INFO", **usual}
    if cards >= RING_FROM_CARDS:
        usual = usual | {"NCCL_ALGO": "RING"}
    return {name: profile.env.get(name, value) for name, value in usual.items()}


def recommended(command: str, instances: int, slots: int, variables: dict[str, str]) -> str:
    """The command with its first mpirun call made right. Its program and the rest stay."""
    plain = PLAIN_PROGRAM.match(command) and SEPARATORS.isdisjoint(command)
    call = next(calls(command), Call("mpirun", {}, command if plain else PLACEHOLDER, (0, len(command))))
    required = required_flags(instances)
    exports = {name: f"-x {name}={shlex.quote(value)}" for name, value in variables.items()}
    ours = {*required, *exports, *PROCESS_COUNT, *ROCE_ONLY}
    further = [text for name, text in call.options.items() if name not in ours]
    flags, nccl = list(required.values()), list(exports.values())
    groups = [[call.launcher, *flags[:3]], flags[3:5], flags[5:7], flags[7:], nccl[:3], nccl[3:], further]
    line = " \\\n  ".join([*(" ".join(group) for group in groups if group), f"-np {slots}", call.program])
    return command[: call.span[0]] + line + command[call.span[1] :]
