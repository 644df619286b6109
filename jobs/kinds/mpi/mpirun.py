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
PLACEHOLDER = "python train.py"

# A comment, a separator, or a word with its quotes. A quote that is not closed is passed over.
TOKEN = re.compile(r"""#[^\n]*|[\n;&|()]|(?:[^\s;&|()'"\\$]|\$\([^()]*\)|\$|\\.|'[^']*'|"[^"]*")+""")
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
    options: dict[str, str]  # Without their dashes. An MCA parameter stands under its own name.
    program: str

    @property
    def processes(self) -> int | None:
        """Where -np is a plain number, and the call starts one program."""
        given = next((self.options[name] for name in sorted(PROCESS_COUNT) if name in self.options), "")
        return int(given) if re.fullmatch(r"[0-9]{1,9}", given) and " : " not in self.program else None


def calls(command: str) -> Iterator[Call]:
    words: list[str] | None = None
    previous = ""
    for token in [*TOKEN.findall(command.replace("\\\n", " ")), "\n"]:
        if token in SEPARATORS or token.startswith("#"):
            if words:
                yield read_call(words)
            words = None
        elif words is not None:
            words.append(token)
        elif token.rpartition("/")[2] in LAUNCHERS and previous not in ("which", "echo", "type", "-v"):
            words = []
        previous = token


def read_call(words: list[str]) -> Call:
    options = {}
    position = 0
    while position < len(words) and words[position].startswith("-"):
        name, equals, value = words[position].lstrip("-").partition("=")
        taken = 2 if name in MCA else int(name in TAKES_VALUE and not equals)
        values = [word.strip("'\"") for word in words[position + 1 : position + 1 + taken]]
        if name in MCA and values:
            name = values.pop(0)
        options[name] = values[0] if values else value
        position += 1 + taken
    return Call(options, " ".join(words[position:]))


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


def program_in(command: str) -> str:
    """What the user means to run on every rank, as far as the command tells."""
    started = next((call.program for call in calls(command) if call.program), "")
    plain = re.match(r"python[\d.]* ", command) and SEPARATORS.isdisjoint(command)
    return started or (command if plain else PLACEHOLDER)


def recommended(instances: int, slots: int, variables: dict[str, str], program: str) -> str:
    flags = list(required_flags(instances).values())
    exports = [f"-x {name}={shlex.quote(value)}" for name, value in variables.items()]
    groups = [["mpirun", *flags[:3]], flags[3:5], flags[5:7], flags[7:], exports[:3], exports[3:]]
    return " \\\n  ".join([*(" ".join(group) for group in groups if group), f"-np {slots}", program])
