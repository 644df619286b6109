"""Jobs that name several pools, through the real admitter and reconciler.

The pools `east` and `west` are on two clusters, and each has two nodes of 8 cards.
"""

from collections import Counter
from random import Random

import pytest

from jobs.admission.overview import overview
from jobs.admission.waiting import explain
from jobs.models import Job
from jobs.planning import KINDS, JobSpec, make_plan
from jobs.submission import actions, preflight
from pools.models import Allocation, Flavor, Grant, Pool, Storage
from tests.factories import api_client, make_user, make_workspace
from tests.harness.simulation import NFS, OUTPUT, add_storage, either, task
from tests.jobs.admission.test_estimates import estimate
from tests.jobs.planning.plans import env_of

pytestmark = pytest.mark.usefixtures("two_pools")
SPLIT = {"split": True, "federation": "both"}


def run(sim, *tasks, **fields):
    job = sim.submit(*tasks, **fields)
    sim.run()
    return job


def occupy(sim, pool, nodes=2, **fields):
    return run(sim, task(pool, nodes, 8), **fields)


def where(sim, job):
    """Return its instances by pool, on which its pods, its row and its allocations must agree."""
    if sim.state(job) == "queued":
        assert sim.pods(job) == []
        return {}
    pods = Counter(
        {"a": "east", "b": "west"}[name]
        for name, server in sim.servers.items()
        for _pod in server.all("pods", f"trainshed/job={job.pk}")
    )
    held = Allocation.objects.filter(attempt__job=job, released_at=None)
    assert set(pods) == set(job.pool_names) == {each.name for each in job.pools.all()}
    assert set(pods) == {each.pool.name for each in held}
    return pods


def finish(sim, job):
    for server in sim.servers.values():
        for pod in server.all("pods", f"trainshed/job={job.pk}"):
            server.exit(pod, 0)
    sim.run(20)


def requeue(sim, job):
    actions.requeue(make_user(f"admin-{job.attempt_number}", is_superuser=True), job, "maintenance")
    sim.run(90, every=10)


def timeline(job):
    return " ".join(each.reason for each in job.events.all())


def test_it_takes_the_first_pool_that_has_room(sim):
    jobs = [run(sim, either(2, 8)) for _ in range(3)]
    assert [where(sim, job) for job in jobs] == [{"east": 2}, {"west": 2}, {}]
    assert "Of its pools, this attempt runs in west." in timeline(jobs[1])
    assert explain(jobs[2]).open_pools == ["east", "west"]
    for pool in Pool.objects.exclude(driver="local"):
        assert [each.job for each in overview(pool, sim.user).entries] == [jobs[2]]
    listed = api_client(sim.user).get("/api/v1/jobs/?pool=west").json()["results"]
    assert [each["pools"] for each in listed] == [["east", "west"], ["west"]]

    finish(sim, jobs[1])
    assert (sim.leftovers(jobs[1]), where(sim, jobs[2])) == ([], {"west": 2})
    assert jobs[2].spec["tasks"][0]["other_pools"] == ["west"]


def test_jobs_that_come_together_fill_both_pools(sim):
    jobs = [sim.submit(either(1, 8)) for _ in range(5)]
    sim.run()
    assert sum((Counter(where(sim, job)) for job in jobs), Counter()) == {"east": 2, "west": 2}


def test_it_reserves_where_it_is_sure_to_start_first_and_nowhere_else(sim):
    occupy(sim, "east", 1, time_limit_seconds=6000)
    occupy(sim, "west", 1, time_limit_seconds=600)
    job = run(sim, either(2, 8))
    assert estimate(sim, job) == (11, "time_limits")
    job.refresh_from_db()
    assert job.waiting["nodes"] == ["b1", "b2"]
    later = [run(sim, task(pool, 1, 8)) for pool in ("east", "west")]
    assert [sim.state(each) for each in later] == ["running", "queued"]


def test_it_preempts_only_where_no_pool_has_room_and_only_in_one(sim):
    Pool.objects.update(min_run_seconds=0)
    low = [occupy(sim, "east", priority=-1, preemptible=True)]
    first = run(sim, either(2, 8))
    assert where(sim, first) == {"west": 2}
    finish(sim, first)
    low.append(occupy(sim, "west", priority=-1, preemptible=True))
    job = run(sim, either(2, 8))
    sim.run(90, every=10)
    assert where(sim, job) == {"east": 2}
    assert [sim.state(each) for each in low] == ["queued", "running"] and low[1].attempt_number == 1


def test_it_preempts_in_a_later_pool_if_the_first_has_no_victim(sim):
    Pool.objects.update(min_run_seconds=0)
    occupy(sim, "east", time_limit_seconds=6000)
    occupy(sim, "west", priority=-1, preemptible=True)
    job = run(sim, either(2, 8))
    sim.run(90, every=10)
    assert where(sim, job) == {"west": 2}


def test_it_uses_its_quota_before_it_borrows(sim):
    Grant.objects.filter(pool__name="east").update(card_quota=0)
    Grant.objects.filter(pool__name="west").update(card_quota=16)
    occupy(sim, "west", 1)
    jobs = [run(sim, either(1, 8), preemptible=True) for _ in range(2)]
    assert [where(sim, job) for job in jobs] == [{"west": 1}, {"east": 1}]
    assert where(sim, run(sim, either(1, 8))) == {}  # It may not borrow.


def test_an_unused_pool_does_not_let_it_jump_the_queue_of_another(sim):
    other = make_workspace("other")
    Pool.objects.get(name="west").workspaces.add(other)
    past = occupy(sim, "west")
    sim.run(3600, every=1800)
    sim.servers["a"].add_foreign_pod("a1", **{"nvidia.com/gpu": "8"})
    ours, theirs = run(sim, either(2, 8)), run(sim, task("west", 2, 8), user=make_user("them", other))
    finish(sim, past)
    assert (sim.state(ours), sim.state(theirs)) == ("queued", "running")


@pytest.mark.parametrize(
    "change",
    [
        lambda: Pool.objects.filter(name="east").update(reachable=False),
        lambda: Pool.objects.filter(name="east").update(closed=True),
        lambda: Pool.objects.filter(name="east").update(allows_root=False),
        lambda: Grant.objects.filter(pool__name="east").delete(),
        lambda: Flavor.objects.filter(pool__name="east").delete(),
        lambda: Storage.objects.filter(pool__name="east").delete(),
    ],
)
def test_a_change_that_rules_out_one_pool_leaves_it_the_other(sim, change):
    add_storage(sim, **NFS)
    for name in ("east", "west"):
        Pool.objects.get(name=name).flavors.create(name="whole", accelerators=8)
    job = sim.submit(either(2, flavor="whole", run_as_user=0, output=OUTPUT))
    change()
    sim.run()
    assert where(sim, job) == {"west": 2}


def test_it_fails_with_the_cause_once_every_pool_is_ruled_out(sim):
    job = sim.submit(either(run_as_user=0))
    Pool.objects.update(allows_root=False)
    sim.run()
    assert sim.state(job) == "failed" and "Pool west does not let jobs run as root" in job.reason
    assert "will not run in east, and waits for its other pools. Pool east does not" in timeline(job)


def test_it_moves_on_when_a_namespaces_quota_turns_it_away(sim):
    sim.servers["a"].quota = {"nvidia.com/gpu": 8}
    occupy(sim, "east", 1)
    holder = occupy(sim, "west")
    job = run(sim, either(1, 8))
    sim.run(60, every=10)
    assert (where(sim, job), job.attempt_number) == ({}, 2)
    finish(sim, holder)
    assert (where(sim, job), job.attempt_number) == ({"west": 1}, 2)


def test_a_pool_whose_room_is_unknown_comes_last(sim):
    jobs = [sim.submit(either(2, 8)) for _ in range(2)]
    Pool.objects.filter(name="east").update(gang="kueue")
    sim.step()
    assert [job.latest_attempt.allocations.get().pool.name for job in jobs] == ["west", "east"]


@pytest.mark.parametrize(("storage", "moves"), [(NFS, True), ({"type": "host", "path": "/data"}, False)])
def test_a_retry_moves_only_where_it_finds_its_files(sim, storage, moves):
    add_storage(sim, **storage)
    job = run(sim, either(2, 8, output=OUTPUT))
    taker = sim.submit(task("east", 2, 8))
    requeue(sim, job)
    assert where(sim, job) == ({"west": 2} if moves else {})
    if not moves:
        assert explain(job).open_pools == ["east"]
        finish(sim, taker)
        assert where(sim, job) == {"east": 2}


def test_a_retry_that_moves_runs_the_same_commit(sim):
    Pool.objects.update(tools_image="tools:1")
    job = run(sim, either(2, 8, code={"source": "git", "address": "https://git.example/a.git"}))
    assert JobSpec.model_validate(job.spec).pools_sharing_commit("east") == ["east", "west"]
    Job.objects.filter(pk=job.pk).update(commits=dict.fromkeys(["east", "west"], "c" * 40))
    sim.submit(task("east", 2, 8))
    requeue(sim, job)
    assert where(sim, job) == {"west": 2}
    assert all("c" * 40 in str(pod) for pod in sim.pods(job))


@pytest.mark.parametrize("field", ["continues", "after"])
def test_a_later_job_goes_where_the_earlier_one_left_its_output(sim, field):
    add_storage(sim, type="host", path="/data")
    holder = occupy(sim, "east")
    earlier = sim.submit(either(2, 8, output=OUTPUT))
    later = run(sim, either(output=OUTPUT), **{field: earlier.pk if field == "continues" else [earlier.pk]})
    finish(sim, holder)
    finish(sim, earlier)
    assert where(sim, later) == {"west": 1}
    assert earlier.pk in env_of(sim.pods(later)[0])["OUTPUT_DIR" if field == "continues" else "INPUT_DIR"]


def test_an_elastic_job_takes_what_is_free_in_the_pool_that_it_gets(sim):
    occupy(sim, "east")
    occupy(sim, "west", 1)
    assert where(sim, run(sim, either(8, 2), min_instances=2)) == {"west": 4}


def test_a_task_of_a_cross_pool_job_has_a_choice_too(sim):
    sim.servers["c"].add_node("c1")
    Pool.objects.get(name="east").federations.get().pools.add(sim.add_pool("north", "c"))
    occupy(sim, "east")
    job = run(sim, task("north", 1, 8), either(2, 8), federation="both")
    assert (sim.state(job), job.pool_names) == ("running", ["north", "west"])


def test_it_is_split_only_if_no_pool_has_room_and_it_allows_that(sim):
    whole = run(sim, either(4, 4), **SPLIT)
    assert where(sim, whole) == {"east": 4}
    finish(sim, whole)
    run(sim, task("east", 3, 4))
    run(sim, task("west", 1, 4))
    job = run(sim, either(4, 4), **SPLIT)
    assert where(sim, job) == {"west": 3, "east": 1}
    assert sorted(env_of(pod)["NODE_RANK"] for pod in sim.pods(job)) == list("0123")
    assert {env_of(pod)["NNODES"] for pod in sim.pods(job)} == {"4"}
    assert "is split. Its instances by pool: west: 3, east: 1." in timeline(job)
    finish(sim, job)
    assert (sim.state(job), sim.leftovers(job)) == ("succeeded", [])
    assert where(sim, run(sim, either(4, 4))) == {}


def test_a_job_that_fits_only_when_split_is_not_starved(sim):
    holders = [occupy(sim, pool, 1, time_limit_seconds=6000) for pool in ("east", "west")]
    job = run(sim, either(4, 8), **SPLIT)
    later = run(sim, either(1, 8))
    assert (sim.state(job), sim.state(later)) == ("queued", "queued")
    for holder in holders:
        finish(sim, holder)
    assert where(sim, job) == {"east": 2, "west": 2}


def test_a_split_keeps_within_each_pools_quota(sim):
    Grant.objects.filter(pool__name="east").update(card_quota=4)
    assert where(sim, run(sim, either(5, 4), **SPLIT)) == {"west": 4, "east": 1}


def test_pools_that_share_nodes_are_not_counted_twice(sim):
    Pool.objects.get(name="east").federations.get().pools.add(sim.add_pool("twin", "a"))
    occupy(sim, "east", 1)
    job = run(sim, task("east", 2, 8, other_pools=["twin"]), **SPLIT)
    assert where(sim, job) == {}
    report = preflight.check(
        sim.user,
        {"name": "j", "kind": "pytorch", "tasks": [task("east", 3, 8, other_pools=["twin"])]} | SPLIT,
    )
    assert [each.message for each in report.errors] == [
        "Even if they were empty, these pools together could take only 2 instances."
    ]


def test_a_split_is_repeated_if_its_ranks_wrote_to_different_storages(sim):
    add_storage(sim, type="host", path="/data")
    holders = [occupy(sim, pool, 1) for pool in ("east", "west")]
    job = run(sim, either(2, 8, output=OUTPUT), **SPLIT)
    for holder in holders:
        finish(sim, holder)
    requeue(sim, job)
    assert (where(sim, job), job.attempt_number) == ({"east": 1, "west": 1}, 2)


@pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.runs_across_pools])
def test_a_split_changes_no_role_or_size(sim, kind):
    spec = {"name": "j", "kind": kind, "tasks": [either(4, 2)]} | SPLIT
    drafted = preflight.draft(sim.user, spec)
    whole, across = drafted.plan, drafted.ways[-1].plan.resolved
    for first in (1, 2, 3):
        split = drafted.spec.assigned((("west", first), ("east", 4 - first)))
        instances = make_plan(across.model_copy(update={"spec": split})).instances
        assert [(each.role, each.size) for each in instances] == [(e.role, e.size) for e in whole.instances]


def test_a_random_workload_never_overfills_a_pool_and_all_of_it_runs(sim):
    random, jobs = Random(0), []
    Pool.objects.update(min_run_seconds=0)
    Grant.objects.filter(pool__name="west").update(card_quota=8)
    for _ in range(12):
        first, second = random.sample(["east", "west"], 2)
        own = task(first, random.choice([1, 2]), random.choice([2, 4]), other_pools=[second])
        fields = {"preemptible": random.random() < 0.5, "priority": random.choice([-1, 0])}
        jobs.append(run(sim, own, stop_grace_seconds=1, **fields, **random.choice([{}, SPLIT])))
    while unfinished := [job for job in jobs if sim.state(job) != "succeeded"]:
        held = Allocation.objects.filter(released_at=None)
        assert all(
            sum(each.cards for each in held.filter(pool__name=name)) <= 16 for name in ("east", "west")
        )
        finish(sim, random.choice([job for job in unfinished if job.state == "running"]))
