"""What stacks are taken to show."""

import pytest
from django.utils import translation
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.stacks.report import load_report, save_report
from jobs.stacks.stragglers import find_straggler
from jobs.stacks.verdict import is_hung, marks_of
from jobs.usage.samples import Accelerator, Sample
from tests.jobs.stacks.captures import (
    ALL_REDUCE,
    BACKWARD,
    JUPYTER,
    LOADER,
    READING,
    TORCHRUN,
    capture,
    collective,
    process,
)

LAUNCHER = process(TORCHRUN, pid=10, parent=1)


def test_the_odd_rank_is_named_and_comes_first():
    found = capture(*(LAUNCHER + process(READING if rank == 17 else ALL_REDUCE) for rank in range(64)))
    save_report("abcdefghij", 1, found, "request")
    report = load_report("abcdefghij", 1)
    assert (
        report["summary"]
        == "63 ranks wait in all_reduce (train.py:88); rank 17 is in load_shard (data.py:41)."
    )
    groups = [(each["part"], each["ranks"]) for each in report["groups"]]
    assert (report["odd_rank"], groups) == (
        17,
        [("program", "17"), ("program", "0-16,18-63"), ("service", "0-63")],
    )
    with translation.override("zh-hans"):
        assert "63 个" in load_report("abcdefghij", 1)["summary"]


def test_with_several_processes_in_an_instance_they_are_named_by_their_own_numbers():
    def instance(rank):
        numbers = {local: 2 * rank + local for local in (0, 1)}
        each = (
            process(READING if n == 3 else ALL_REDUCE, pid=20 + n, RANK=n, LOCAL_RANK=local)
            for local, n in numbers.items()
        )
        return LAUNCHER + "".join(each)

    found = capture(instance(0), instance(1))
    assert (
        found.summary
        == "3 processes wait in all_reduce (train.py:88); process 3 (rank 1) is in load_shard (data.py:41)."
    )


def test_a_rank_that_lightning_has_started_is_no_helper():
    found = capture(process(ALL_REDUCE, RANK=0) + process(READING, pid=21, parent=20, RANK=0, LOCAL_RANK=1))
    assert len(found.programs) == 2


@pytest.mark.parametrize(
    ("stacks", "odd"),
    [
        ([ALL_REDUCE, ALL_REDUCE, collective("broadcast")], 2),
        ([ALL_REDUCE, collective("broadcast")], None),
        ([ALL_REDUCE, READING, READING], None),
        ([READING, READING, LOADER], None),
        ([ALL_REDUCE, READING, None], None),
        ([ALL_REDUCE, READING, []], None),
        ([BACKWARD, LOADER], 1),
    ],
)
def test_a_rank_is_blamed_only_if_it_alone_can_be_at_fault(stacks, odd):
    assert capture(*(each if each is None else process(each) for each in stacks)).odd_rank == odd


def test_what_could_not_be_read_is_said():
    assert capture(process([]), None).summary == (
        "Some Python processes could not be read, in rank 0. There was no answer from rank 1."
    )
    assert capture("machine x86_64\n").summary == "No Python program is running."


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from((LAUNCHER + process(LOADER, pid=21, parent=21)).splitlines()) | st.text(max_size=30)
    )
)
def test_any_output_can_be_read(lines):
    found = capture("\n".join(lines))
    assert found.summary is not None and is_hung(marks_of(found), found, {0: []}, has_limit=True)


IDLE, SPINNING, WORKING = (
    Accelerator(use, 1, 2, watts, 700) for use, watts in ((0, 70), (100, 120), (100, 630))
)
BUSY, WOKE, SLEEPS = {"ticks": 9000, "wakeups": 9}, {"wakeups": 9}, {"waits_in": "hrtimer_nanosleep"}
STUCK = (ALL_REDUCE, {})
# Each rank's stack and how its counters grew; its usage; and whether it is hung by default and with a limit.
CASES = {
    "a sleeping rank": ([STUCK, (READING, SLEEPS)], {}, True, True),
    "a polling rank": ([STUCK, (READING, WOKE | SLEEPS)], {}, True, True),
    "rank 0 scans a slow disk": (
        [(READING, WOKE | {"waits_in": "rpc_wait_bit_killable"}), STUCK],
        {},
        False,
        True,
    ),
    "a blocked read, alone": ([(READING, {"waits_in": "pipe_read"})], {}, True, True),
    "one long sleep": ([(READING, SLEEPS)], {}, False, True),
    "a notebook server": ([(JUPYTER, {"waits_in": "ep_poll"})], {}, False, True),
    "a kernel that hides where it waits": ([(READING, {"waits_in": "0"})], {}, False, True),
    "one long computation": ([(READING, BUSY)], {}, False, False),
    "rank 0 prepares the data": ([(READING, BUSY), STUCK], {}, False, True),
    "slow quiet steps": ([(READING, SLEEPS | WOKE | {"collectives": 5})] * 2, {}, False, False),
    "a child computes": ([(READING, {})], {"cpu_cores": 2}, False, True),
    "NCCL spins": ([(READING, BUSY), (READING, SLEEPS)], {"accelerators": [SPINNING]}, True, True),
    "the GPU works": ([STUCK], {"accelerators": [SPINNING, WORKING]}, False, False),
    "full use at an unknown power": ([(READING, BUSY)], {"accelerators": [Accelerator(100)]}, False, False),
    "no Python, idle": ([None], {"cpu_cores": 0, "accelerators": [IDLE]}, False, True),
    "no Python, busy": ([None], {"cpu_cores": 1}, False, True),
    "no Python, spinning": ([None], {"cpu_cores": 1, "accelerators": [SPINNING]}, True, True),
}


@pytest.mark.parametrize("name", CASES)
def test_use_and_progress_decide_what_is_hung(name):
    ranks, usage, by_default, with_limit = CASES[name]
    before = capture(*(process(each[0]) if each else "" for each in ranks))
    after = capture(*(process(each[0], uptime=200, **each[1]) if each else "" for each in ranks))
    samples = dict.fromkeys(range(len(ranks)), (Sample(0, 10, **usage),))
    assert [is_hung(marks_of(before), after, samples, limit) for limit in (False, True)] == [
        by_default,
        with_limit,
    ]


def test_a_rank_that_has_moved_on_is_at_work():
    before, after = (capture(process(collective(line=line)), process(ALL_REDUCE)) for line in (88, 90))
    assert not is_hung(marks_of(before), after, {0: [], 1: []}, has_limit=True)


@pytest.mark.parametrize(("wakeups", "hung"), [(0, True), (20, False)])
def test_a_loader_is_stuck_only_if_a_worker_is(wakeups, hung):
    before = capture(process(LOADER) + process(READING, pid=21, parent=20))
    after = capture(
        process(LOADER, wakeups=20, uptime=200)
        + process(READING, pid=21, parent=20, wakeups=wakeups, uptime=200)
    )
    assert is_hung(marks_of(before), after, {0: []}, has_limit=False) == hung


@pytest.mark.parametrize(
    ("waits", "rank"),
    [
        ([10, 9, 1, 11], 2),
        ([10, 0], 1),
        ([5, 6, 4, 5], None),
        ([11, 11, 1, 0], None),
        ([12, 11, 12, 10], None),
    ],
)
def test_a_straggler_waits_far_less_than_all_the_others(waits, rank):
    found = find_straggler(capture(*(process(*[BACKWARD] * n, *[READING] * (12 - n)) for n in waits)))
    assert (found and (found.rank, found.where)) == (rank and (rank, "load_shard (data.py:41)"))
