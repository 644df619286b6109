"""How measures become results."""

import pytest

from jobs.nodes.rounds import Measure, Rounds


def judge(count, cut=(), slow_link=(), broken=(), slow=(), like=lambda node: ""):
    def compute(node):
        return (
            Measure(error="ECC")
            if int(node) in broken
            else Measure(9 if int(node) in slow else 1, like=like(int(node)))
        )

    def reduce(first, second, _device):
        pair = {int(first), int(second)}
        return Measure(error="timed out") if pair & set(cut) else Measure(9 if pair & set(slow_link) else 1)

    results = Rounds(compute, reduce).judge([str(node) for node in range(count)])
    return {int(node): each.result for node, each in results.items() if each.result != "passed"}


@pytest.mark.parametrize(("count", "bad"), [(count, bad) for count in range(3, 9) for bad in range(count)])
def test_one_bad_node_is_told_from_its_partner(count, bad):
    assert judge(count, cut=[bad]) == judge(count, broken=[bad]) == {bad: "failed"}
    assert judge(count, slow_link=[bad]) == judge(count, slow=[bad]) == {bad: "slow"}


@pytest.mark.parametrize("bad", [(0, 1), (0, 2), (3, 7), (0, 2, 4, 6)])
def test_no_good_node_is_blamed_beside_several_bad_ones(bad):
    found = judge(8, cut=bad)
    assert {node for node, result in found.items() if result == "failed"} == set(bad) == found.keys()


def test_what_cannot_be_told_is_not_claimed():
    assert judge(2, cut=[0]) == {0: "untested", 1: "untested"}
    assert set(judge(4, cut=range(4)).values()) == set(judge(4, broken=range(4)).values()) == {"untested"}
    assert judge(1) == judge(4) == {}


def test_a_node_is_compared_only_with_its_like():
    assert judge(4, slow=[2, 3], like=lambda node: "T4" if node > 1 else "H100") == {}


def test_a_single_slow_measure_is_taken_again():
    times = {"a": iter([9, 1]), "b": iter([1])}
    results = Rounds(lambda node: Measure(next(times[node])), lambda *_: Measure(1)).judge(["a", "b"])
    assert results["a"] == ("passed", "Its CPU and an all-reduce were tested, but no accelerator.")
