"""Who starts when, with a scheduler that places pods at random, and late."""

from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.admission.queue import load_queue
from jobs.admission.scheduler.fit import Capacity
from jobs.admission.waiting import explain
from jobs.models import Job
from jobs.planning.findings import Invalid
from jobs.submission import actions
from pools.models import Allocation, Federation
from tests.factories import make_user, make_workspace
from tests.harness.simulation import task

TICK = timedelta(minutes=1)


def finish(sim, job):
    for pod in sim.pods(job):
        sim.server.exit(pod, 0)
    sim.run()


def test_of_two_jobs_that_do_not_fit_together_one_runs_and_then_the_other(sim, gpu):
    sim.workspace.max_priority = 1
    sim.workspace.save()
    first, urgent = sim.submit(task(instances=3, cards=4)), sim.submit(task(instances=3, cards=4), priority=1)
    sim.run()
    assert (sim.state(first), sim.state(urgent)) == ("queued", "running")
    finish(sim, urgent)
    assert sim.state(first) == "running"


@pytest.mark.parametrize("limited_by", ["nodes", "quota"])
def test_a_lower_priority_never_takes_what_a_higher_one_waits_for(sim, limited_by):
    sim.workspace.max_priority = 100
    sim.workspace.save()
    sim.server.add_node("n1", **{"nvidia.com/gpu": "2" if limited_by == "nodes" else "8"})
    sim.add_pool().grants.update(card_quota=2 if limited_by == "quota" else None)
    holders = [sim.submit(task(cards=1)) for _ in range(2)]
    sim.run()
    low, urgent, without_cards = (
        sim.submit(task(cards=1)),
        sim.submit(task(cards=2), priority=100),
        sim.submit(),
    )
    actions.stop(sim.user, holders[0])
    sim.run()
    assert [sim.state(job) for job in (low, urgent, without_cards)] == ["queued", "queued", "running"]
    assert "kept for a job that is ahead" in sim.reason(low)
    finish(sim, holders[1])
    assert (sim.state(low), sim.state(urgent)) == ("queued", "running")


def test_a_job_passes_a_big_one_only_if_it_cannot_delay_it(sim, gpu):
    sim.submit(task(cards=1), time_limit_seconds=7200)
    sim.run()
    big = sim.submit(task(instances=2, resources={"accelerators": 8, "cpu": "60"}))
    later = [
        sim.submit(task(cards=1), time_limit_seconds=3600),
        sim.submit(task(cards=1), time_limit_seconds=7200 - 30, stop_grace_seconds=120),
        sim.submit(task(cards=1)),
        sim.submit(task(resources={"cpu": "1"})),
        sim.submit(task(resources={"cpu": "8"})),
    ]
    sim.run()
    assert [sim.state(job) for job in later] == ["running", "queued", "queued", "running", "queued"]
    assert (sim.state(big), big.waiting["nodes"]) == ("queued", ["n1", "n2"])


@pytest.mark.parametrize(("limit", "state"), [(60, "running"), (3600, "queued")])
def test_behind_a_job_without_a_time_limit_only_a_short_one_passes(sim, gpu, limit, state):
    sim.submit(task(cards=1))
    sim.run()
    sim.submit(task(instances=2, cards=8))
    later = sim.submit(task(cards=1), time_limit_seconds=limit)
    sim.run()
    assert sim.state(later) == state


def test_later_jobs_stay_off_the_reserved_nodes_and_use_the_others(sim):
    for name in ("n1", "n2", "n3"):
        sim.server.add_node(name)
    sim.add_pool()
    holders = [sim.submit(task(cards=5), time_limit_seconds=hours * 3600) for hours in (1, 2, 9)]
    sim.run()
    big, later = sim.submit(task(instances=2, cards=8)), [sim.submit(task(cards=1)) for _ in range(4)]
    sim.run()
    assert [sim.state(job) for job in later] == ["running"] * 3 + ["queued"]
    used = {sim.pods(job)[0]["spec"]["nodeName"] for job in [holders[2], *later[:3]]}
    assert (sim.state(big), set(big.waiting["nodes"])) == ("queued", {"n1", "n2", "n3"} - used)
    finish(sim, holders[0])
    finish(sim, holders[1])
    assert sim.state(big) == "running"


def test_a_sweep_does_not_take_every_freed_card(sim, gpu):
    other = make_workspace("other")
    gpu.grants.create(workspace=other)
    sweep = [sim.submit(task(cards=8)) for _ in range(5)]
    sim.run(600, every=300)
    teammates = sim.submit(task(cards=8), user=make_user("mate", sim.workspace))
    others = sim.submit(task(cards=8), user=make_user("other", other))
    sim.run()
    assert [explain(Job.objects.get(pk=job.pk)).place for job in (others, teammates, sweep[2])] == [1, 2, 3]
    finish(sim, sweep[0])
    assert [sim.state(job) for job in (others, teammates, sweep[2])] == ["running", "queued", "queued"]


@pytest.mark.parametrize(("days_ago", "weight", "first"), [(0, 1, "other"), (6, 1, "own"), (0, 100, "own")])
def test_use_fades_and_counts_less_with_a_higher_weight(sim, gpu, days_ago, weight, first):
    other = make_workspace("other")
    gpu.grants.update(weight=weight)
    gpu.grants.create(workspace=other)
    outsider = make_user("other", other)
    for user, cards, pause in ((sim.user, 8, days_ago * 86400), (outsider, 1, 0)):
        earlier = sim.submit(task(cards=cards), user=user)
        sim.run(3600, every=3600)
        finish(sim, earlier)
        sim.wait(pause)
    whole = task(instances=2, cards=8)
    jobs = {"own": sim.submit(whole), "other": sim.submit(whole, user=outsider)}
    sim.run()
    assert [name for name, job in jobs.items() if sim.state(job) == "running"] == [first]


def random_pools(sim, teams):
    random = sim.random
    for cluster in ("east", "west"):
        for number in range(random.randint(2, 3)):
            name, arch = f"{cluster}{number}", random.choice(["amd64", "amd64", "arm64"])
            node = sim.servers[cluster].add_node(name, arch, **{"nvidia.com/gpu": random.choice("48")})
            node["metadata"]["labels"]["part"] = str(min(number, 1))
            foreign = {"cpu": random.choice(["0", "30"]), "nvidia.com/gpu": random.choice("001")}
            sim.servers[cluster].add_foreign_pod(name, **foreign)
    pools = [
        sim.add_pool("east", "east", teams),
        sim.add_pool("part-of-east", "east", teams, node_selector={"part": "1"}),
        sim.add_pool("west", "west", teams),
        sim.add_pool("x-cpu", "east", teams, profile="cpu"),
    ]
    Federation.objects.create(name="all").pools.set(pools)
    for grant in (grant for pool in pools for grant in pool.grants.all()):
        grant.card_quota = random.choice([None, 8, 16])
        grant.save()
    return pools


def submit_at_random(sim, users, small):
    random = sim.random
    pools = random.choice([["east"], ["part-of-east"], ["west"], ["east", "west"]])
    tasks = [
        task(
            pool,
            1 if small else random.randint(1, 3),
            resources={
                "accelerators": random.choice([0, 1, 2] if small else [1, 2, 4, 8]),
                "cpu": random.choice(["1", "8", "20"]),
            },
        )
        for pool in pools
    ]
    try:
        return [
            sim.submit(
                *tasks, user=random.choice(users), federation="all", one_per_node=random.random() < 0.2
            )
        ]
    except Invalid:  # It would not fit the empty pool.
        return []


def could_start_alone(sim, job):
    """Pre-flight does not count what other tenants hold now."""
    snapshot = load_queue().snapshot
    request = next(each for each in snapshot.waiting if each.job == job.pk)
    return any(Capacity(snapshot).ways_to_fit(request))


@pytest.mark.parametrize("seed", range(6))
def test_no_partial_start_no_quota_overrun_and_no_starvation(sim, seed):
    sim.random.seed(seed)
    other = make_workspace("other")
    users, pools = [sim.user, make_user("other", other)], random_pools(sim, [sim.workspace, other])
    for _ in range(3):
        submit_at_random(sim, users, small=True)
    sim.run()
    big = []
    while len(big) < 4:
        big += [job for job in submit_at_random(sim, users, small=False) if could_start_alone(sim, job)]
    # Each in turn waits at most for the longest job, its own placing, and the other team's small jobs.
    for _tick in range(5 + 3 * len(big) + 1):
        for _ in range(2):
            submit_at_random(sim, users, small=True)
        for share in (0, 0.5, 0.5):
            sim.step(share)
        sim.run()
        for job in Job.objects.filter(state="starting"):
            assert not any("nodeName" in pod["spec"] for pod in sim.pods(job)), "started in part"
        held = Counter()
        for pool, team, cards in Allocation.objects.filter(released_at=None).values_list(
            "pool", "workspace", "cards"
        ):
            held[pool, team] += cards
        for grant in (grant for pool in pools for grant in pool.grants.exclude(card_quota=None)):
            assert held[grant.pool_id, grant.workspace_id] <= grant.card_quota
        if all(sim.state(job) != "queued" for job in big):
            return
        sim.wait(TICK.seconds)
        for job in Job.objects.filter(state="running"):
            if sim.random.random() < 0.5 or timezone.now() - job.started_at > 1.5 * TICK:
                for pod in sim.pods(job):
                    sim.server.exit(pod, 0)
    pytest.fail(f"Starved: {[sim.reason(job) for job in big if sim.state(job) == 'queued']}")
