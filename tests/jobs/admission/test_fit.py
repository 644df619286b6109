import pytest

from jobs.admission.scheduler import PoolState, Request, Shape, Share, Snapshot, schedule
from pools.capacity import PoolNode
from pools.capacity.demand import Demand, Group
from pools.quota import Quota


def demand(count, cards=0, cpu=0, apart=False):
    requests = {name: amount for name, amount in {"gpu": cards, "cpu": cpu, "pods": 1}.items() if amount}
    return Demand(groups=[Group(requests, count, apart)], accelerator="gpu")


def make_node(name="n", arch="amd64", free=8, **fields):
    return PoolNode(
        name, name, arch, "gpu", {"gpu": 8, "cpu": 64_000, "pods": 110}, {"gpu": 8 - free}, **fields
    )


def nodes(*free_cards):
    return [make_node(f"n{at}", free=free) for at, free in enumerate(free_cards)]


def answer(need, pool_nodes, faulty=(), quota=None):
    request = Request("job", 1, 1, Shape({"a": need}, {"a": list(faulty)}))
    decisions = schedule(Snapshot({"a": PoolState(pool_nodes, {1: Share(Quota(quota))})}, [], [request]), 0)
    return decisions.starts[0].candidates["a"] if decisions.starts else decisions.waits["job"].sentence


@pytest.mark.parametrize(
    ("need", "pool_nodes", "sentence"),
    [
        (demand(2, 8), nodes(8, 4, 4), "needs 2 nodes with 8 free accelerators; 1 has 8 and 2 have 4."),
        (demand(5, 2), nodes(8, 1), "needs 5 × 2 free accelerators; 1 node has 8 and 1 node has 1."),
        (demand(1, 1), nodes(0), "needs 1 × 1 free accelerator; none is free."),
        (demand(3, apart=True), nodes(8, 8), "needs 3 nodes, one for each instance; 2 can take one."),
        (
            demand(3, cpu=40_000),
            nodes(8, 8),
            "needs 3 × 40 CPU; there is room for 2, and the freest node has 64.",
        ),
        (demand(1), [make_node(obstacle="tainted")], "has no node that takes jobs."),
    ],
)
def test_a_wait_is_explained_in_numbers(need, pool_nodes, sentence):
    assert answer(need, pool_nodes).endswith(sentence)


def test_a_job_stays_within_one_architecture():
    mixed = [make_node("x"), make_node("a1", arch="arm64"), make_node("a2", arch="arm64")]
    assert answer(demand(2, 8), mixed).arch == "arm64"
    assert "needs 3 nodes" in answer(demand(3, 8), mixed)


def test_a_faulty_node_is_avoided_unless_the_job_needs_it():
    assert answer(demand(1, 8), nodes(8, 8), faulty=["n0"]).avoided == ["n0"]
    assert answer(demand(2, 8), nodes(8, 8), faulty=["n0"]).avoided == []


def test_without_a_view_of_the_nodes_only_the_quota_counts():
    assert answer(demand(99, 8), None).nodes == []
    assert "quota" in answer(demand(99, 8), None, quota=8)
