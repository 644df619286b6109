from random import Random

import pytest

from jobs.admission.causes import Cause
from jobs.admission.ledger import PATIENCE, Ledger, PoolState, Request
from pools.sizes import Size
from tests.admission.simulation import START, TICK, World, demand
from tests.pools.factories import make_node

TEAMS = (1, 2)
NO_QUOTAS = dict.fromkeys(TEAMS)


def nodes(*free_cards):
    return [make_node(f"n{at}", foreign=Size(accelerators=8 - free)) for at, free in enumerate(free_cards)]


def verdict(need, pool_nodes, faulty=(), **state):
    ledger = Ledger({"a": PoolState(pool_nodes, **{"quotas": NO_QUOTAS} | state)})
    found = ledger.consider(Request("job", 1, 0, START, {"a": need}, {"a": list(faulty)}))
    return found.sentence if isinstance(found, Cause) else found["a"]


@pytest.mark.parametrize(
    ("need", "pool_nodes", "sentence"),
    [
        (demand(2, 8), nodes(8, 4, 4), "needs 2 nodes with 8 free cards; 1 has 8 and 2 have 4."),
        (demand(5, 2), nodes(8, 1), "needs 5 × 2 free cards; 1 node has 8 and 1 node has 1."),
        (demand(1, 1), nodes(0), "needs 1 × 1 free card; none is free."),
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
    assert verdict(need, pool_nodes).endswith(sentence)


def test_a_job_stays_within_one_architecture():
    mixed = [make_node("x"), make_node("a1", arch="arm64"), make_node("a2", arch="arm64")]
    assert verdict(demand(2, 8), mixed).arch == "arm64"
    assert "needs 3 nodes" in verdict(demand(3, 8), mixed)


def test_a_faulty_node_is_avoided_unless_the_job_needs_it():
    assert verdict(demand(1, 8), nodes(8, 8), faulty=["n0"]).avoided == ["n0"]
    assert verdict(demand(2, 8), nodes(8, 8), faulty=["n0"]).avoided == []


def test_without_a_view_of_the_nodes_only_the_quota_counts():
    assert verdict(demand(99, 8), None).nodes == []
    assert "quota" in verdict(demand(99, 8), None, quotas={1: 8})


def test_of_two_jobs_that_do_not_fit_together_one_runs_and_then_the_other():
    world = World({"a": nodes(8, 8)}, {"a": NO_QUOTAS}, Random(0))
    world.submit("first", {"a": demand(3, 4)}, ticks=1)
    world.submit("urgent", {"a": demand(3, 4)}, ticks=1, priority=1)
    world.tick()
    world.tick()
    assert world.started == {"urgent": START, "first": START + TICK}


def test_small_jobs_pass_a_big_one_only_for_a_while():
    world = World({"a": nodes(8, 8)}, {"a": NO_QUOTAS}, Random(0))
    for tick in range(12):
        world.submit(f"small-{tick}", {"a": demand(1, 1)}, ticks=3)
        world.submit(f"cpu-{tick}", {"a": demand(1, cpu=1000)}, ticks=1)
        if tick == 1:
            world.submit("big", {"a": demand(2, 8)}, ticks=1)
        world.tick()
    assert world.started["small-2"] == START + 2 * TICK
    assert world.started["big"] <= START + PATIENCE + 4 * TICK
    assert world.started["cpu-7"] == START + 7 * TICK < world.started["big"]


def random_world(random):
    def cluster(name):
        return [
            make_node(
                f"{name}{at}",
                cards=random.choice([4, 8]),
                arch=random.choice(["amd64", "amd64", "arm64"]),
                foreign=Size(cpu=random.choice([0, 30_000]), accelerators=random.choice([0, 0, 1])),
            )
            for at in range(random.randint(2, 4))
        ]

    east = cluster("east")
    pools = {"east": east, "part-of-east": east[1:], "west": cluster("west")}
    quotas = {pool: {team: random.choice([None, 8, 16]) for team in TEAMS} for pool in pools}
    return World(pools, quotas, random)


def submit_at_random(world, name, small):
    random = world.random
    pools = random.choice([["east"], ["part-of-east"], ["west"], ["east", "west"]])
    demands = {
        pool: demand(
            1 if small else random.randint(1, 4),
            random.choice([0, 1, 2] if small else [1, 2, 4, 8]),
            random.choice([0, 8000, 20_000]),
            apart=random.random() < 0.2,
        )
        for pool in pools
    }
    for need in demands.values():
        need.gang = need.count > 1 or len(pools) > 1
    request = Request(name, random.choice(TEAMS), 0, world.now, demands)
    empty = World(world.pools, world.quotas, random).ledger()
    if not isinstance(empty.consider(request), Cause):
        world.submit(name, demands, random.randint(2, 3), request.workspace)


@pytest.mark.parametrize("seed", range(25))
def test_no_partial_start_no_quota_overrun_and_no_starvation(seed):
    world = random_world(Random(seed))
    for number in range(3):
        submit_at_random(world, f"early-{number}", small=True)
    world.tick()
    for number in range(6):
        submit_at_random(world, f"big-{number}", small=False)
    big = {run.request.job_id for run in world.queue}
    # Once patience has run out, each in turn waits at most for the longest job and its own placing.
    for tick in range(PATIENCE // TICK + 4 * len(big) + 1):
        for number in range(5):
            submit_at_random(world, f"small-{tick}-{number}", small=True)
        world.tick()
        for run in world.running:
            assert not (run.pods and any(run.unplaced())), f"{run.request.job_id} started in part"
        for pool, state in world.ledger().pools.items():
            for team, quota in world.quotas[pool].items():
                assert quota is None or state.cards_held[team] <= quota
    assert big <= world.started.keys()
