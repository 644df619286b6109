"""Reads the output of runtime/stacks/take.sh. A job controls its container, so nothing is trusted."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property, lru_cache

from jobs.stacks.frames import Doing, Frame, Position, Stack, position_of

MAX_PROCESSES, MAX_THREADS, MAX_FRAMES = 512, 64, 200
_PROCESS = re.compile(r"process (\d{1,9}) (.*)", re.ASCII)
_STACKS = re.compile(r"stacks (\d{1,9})", re.ASCII)
_NUMBER = re.compile(r"(\w+)=(\d{1,18}(?:\.\d{1,9})?)(?= |$)", re.ASCII)
# The first of each is py-spy's form, and the second faulthandler's.
_THREAD = re.compile(r"Thread (\w+) \((active)?[\w+]*\)(.*)|(?:Current t|T)hread 0x.*:")
_FRAME = re.compile(r" {4}(?P<function>\S{1,200}) \((?P<path>.{1,500}):(?P<line>\d{1,9})\)", re.ASCII)
_FAULT_FRAME = re.compile(
    r'  File "(?P<path>.{1,500})", line (?P<line>\d{1,9}) in (?P<function>\S{1,200})', re.ASCII
)
_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "SLURM_PROCID", "RANK", "LOCAL_RANK")


class Part(StrEnum):
    PROGRAM = "program"
    HELPER = "helper"  # A child of the program, such as a data loader's worker.
    SERVICE = "service"


@dataclass
class Thread:
    is_main: bool = False
    active: bool = False
    stack: list[Frame] = field(default_factory=list)


@dataclass
class Process:
    rank: int  # Its instance's.
    pid: int
    counters: dict[str, float]
    waits_in: str = ""  # The kernel's function.
    part: Part = Part.PROGRAM
    rounds: list[list[Thread]] = field(default_factory=list)

    @property
    def main_threads(self) -> list[Thread]:
        """One from each round in which it could be read. Unless one is marked, it is listed last."""
        readable = ([each for each in threads if each.stack] for threads in self.rounds)
        return [next((each for each in found if each.is_main), found[-1]) for found in readable if found]

    @cached_property
    def stack(self) -> Stack:
        return tuple(self.main_threads[0].stack) if self.main_threads else ()

    @cached_property
    def position(self) -> Position | None:
        return position_of(self.stack) if self.stack else None

    @property
    def rank_variables(self) -> list[float | None]:
        return [self.counters.get(name) for name in _RANK_VARIABLES]

    @property
    def number(self) -> int | None:
        """Its number in the job, if a launcher gave it one. Without LOCAL_RANK, RANK is the instance's."""
        mpi, slurm, rank, local = self.rank_variables
        given = (rank if local is not None else None, mpi, slurm)
        return next((int(each) for each in given if each is not None), None)


def read_processes(rank: int, text: str) -> list[Process]:
    processes: dict[int, Process] = {}
    threads: list[Thread] = []
    pid = ""
    for line in text.replace("\0", "").splitlines():
        if found := _FRAME.fullmatch(line) or _FAULT_FRAME.fullmatch(line):
            if threads and len(threads[-1].stack) < MAX_FRAMES:
                threads[-1].stack.append(_frame(found["function"], found["path"], int(found["line"])))
        elif found := _THREAD.fullmatch(line):
            is_main = found[1] == pid or found[3] == ': "MainThread"'
            del threads[MAX_THREADS:]
            threads.append(Thread(is_main, active=bool(found[2])))
        elif found := _STACKS.fullmatch(line):
            pid, threads = found[1], []
            if int(pid) in processes:
                processes[int(pid)].rounds.append(threads)
        elif (found := _PROCESS.fullmatch(line)) and len(processes) < MAX_PROCESSES:
            counters = {name: float(value) for name, value in _NUMBER.findall(found[2])}
            waits_in = "".join(re.findall(r"waits_in=(\S*)", found[2]))
            processes[int(found[1])] = Process(rank, int(found[1]), counters, waits_in)
    for process in processes.values():
        process.part = _part_of(process, processes)
    return list(processes.values())


_frame = lru_cache(maxsize=4096)(Frame.of)


def _part_of(process: Process, processes: dict[int, Process]) -> Part:
    if _is_service(process):
        return Part.SERVICE
    parent = processes.get(int(process.counters.get("parent", 0)))
    # Lightning's first rank starts the others, each with a rank of its own.
    helps = parent and not _is_service(parent) and parent.rank_variables == process.rank_variables
    return Part.HELPER if helps else Part.PROGRAM


def _is_service(process: Process) -> bool:
    waits_for_child = process.waits_in == "do_wait"
    return waits_for_child or bool(process.position and process.position.doing is Doing.SERVICE)
