"""Elastic jobs, through the real admitter and reconciler. The pool has two nodes of 8 cards."""

import pytest

from jobs.admission.waiting import explain
from jobs.planning import Invalid
from jobs.submission import preflight
from pools.models import Allocation, Federation, Pool
from tests.factories import api_client, make_user, make_workspace
from tests.harness.simulation import task
from tests.jobs.admission.test_estimates import estimate
from tests.jobs.planning.plans import env_of


def submit(sim, least, most, cards=2, **fields):
    job = sim.submit(task(instances=most, cards=cards), min_instances=least, **fields)
    sim.run()
    return job


def occupy(sim, instances, cards, **fields):
    job = sim.submit(task(instances=instances, cards=cards), **fields)
    sim.run()
    return job


def size(sim, job):
    """Return its number of instances, on which its pods, its row and its allocation must agree."""
    assert sim.state(job) == "running"
    pods = sim.pods(job)
    assert {env_of(pod)["NNODES"] for pod in pods} == {str(len(pods))} == {str(job.instance_count)}
    assert Allocation.objects.get(attempt__job=job, released_at=None).cards == job.cards
    return len(pods)


def finish(sim, job):
    for pod in sim.pods(job):
        sim.server.exit(pod, 0)
    sim.run(20)


def lose_node_of(sim, pod):
    pod["status"]["conditions"] = [
        {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}
    ]
    sim.server.delete(pod, 0)
    sim.run(200, every=20)


@pytest.mark.parametrize(("taken", "most", "expected"), [(0, 5, 5), (0, 100, 8), (2, 8, 7), (7, 8, 4)])
def test_it_starts_with_what_is_free(sim, gpu, taken, most, expected):
    occupy(sim, 1, taken)
    job = submit(sim, 2, most)
    assert size(sim, job) == expected
    told = [each.reason for each in job.events.filter(reason_code="fewer_instances")]
    assert [f"{expected} of at most {most}" in each for each in told] == [True] * (expected < most)
    finish(sim, job)
    assert (sim.state(job), sim.leftovers(job)) == ("succeeded", [])


def test_it_waits_for_its_least_and_the_cause_and_the_estimate_say_so(sim, gpu):
    soon = occupy(sim, 1, 8, time_limit_seconds=600)
    occupy(sim, 1, 8, time_limit_seconds=6000)
    job, fixed = submit(sim, 3, 8), occupy(sim, 3, 2)
    assert estimate(sim, job) == (11, "time_limits")
    fixed.refresh_from_db()
    assert sim.state(job) == "queued" and explain(job).sentence == explain(fixed).sentence
    finish(sim, soon)
    assert size(sim, job) == 4


def test_the_estimate_of_a_later_job_counts_what_it_will_take(sim, gpu):
    occupy(sim, 2, 8, time_limit_seconds=600)
    submit(sim, 1, 8, time_limit_seconds=1200)
    assert estimate(sim, occupy(sim, 1, 2)) == (32, "time_limits")


@pytest.mark.parametrize("preemptible", [False, True])
@pytest.mark.parametrize("limit", ["card_quota", "member_card_limit"])
def test_it_grows_only_within_its_limits(sim, gpu, limit, preemptible):
    gpu.grants.update(**{limit: 7})
    assert size(sim, submit(sim, 1, 8, preemptible=preemptible)) == 3


def test_one_that_borrows_anyway_takes_all_that_is_idle(sim, gpu):
    gpu.grants.update(card_quota=0)
    assert size(sim, submit(sim, 1, 100, preemptible=True)) == 8


def test_it_preempts_only_for_its_least_and_a_victim_comes_back_smaller(sim, gpu):
    other = make_workspace("other")
    gpu.grants.create(workspace=other, card_quota=16)
    gpu.grants.filter(workspace=sim.workspace).update(card_quota=0)
    borrower = submit(sim, 1, 8, preemptible=True)
    taker = occupy(sim, 1, 8, user=make_user("lender", other))
    sim.run(400, every=40)
    assert (sim.state(taker), size(sim, borrower), borrower.attempt_number) == ("running", 4, 2)

    finish(sim, taker)
    elastic = submit(sim, 1, 8, user=taker.owner)
    sim.run(400, every=40)
    assert (size(sim, elastic), size(sim, borrower), borrower.attempt_number) == (4, 4, 2)


def test_it_does_not_grow_onto_a_reserved_node(sim, gpu):
    soon = occupy(sim, 1, 4, time_limit_seconds=600)
    occupy(sim, 1, 6, time_limit_seconds=6000)
    whole = occupy(sim, 1, 8)
    assert size(sim, submit(sim, 1, 8)) == 1
    finish(sim, soon)
    assert sim.state(whole) == "running"


def test_after_losing_a_node_it_goes_on_with_the_rest_and_earlier_logs_stay_readable(sim, gpu):
    job = submit(sim, 2, 8)
    lost = sim.pods(job)[-1]
    lose_node_of(sim, lost)
    assert (size(sim, job), job.attempt_number) == (4, 2)
    assert lost["spec"]["nodeName"] not in {pod["spec"]["nodeName"] for pod in sim.pods(job)}
    log = api_client(sim.user).get(f"/api/v1/jobs/{job.pk}/logs/", {"attempt": 1, "rank": 7})
    assert log.status_code == 200


def test_it_restarts_three_times_and_not_for_its_own_error(sim, gpu):
    job = submit(sim, 1, 2)
    for _loss in range(4):
        sim.server.delete(sim.pods(job)[0], 0)
        sim.run(200, every=20)
    assert (sim.state(job), job.attempt_number) == ("failed", 4)
    job = submit(sim, 1, 2)
    sim.server.exit(sim.pods(job)[0], 1)
    sim.run(200, every=20)
    assert (sim.state(job), job.attempt_number) == ("failed", 1)


def test_turned_away_by_the_namespaces_quota_it_starts_with_its_least(sim, gpu):
    sim.server.quota = {"nvidia.com/gpu": 8}
    occupy(sim, 1, 4)
    job = submit(sim, 2, 4)
    sim.run(60)
    assert size(sim, job) == 2


def test_where_another_scheduler_keeps_the_queue_it_is_told_that_it_will_not_shrink(sim, gpu):
    Pool.objects.update(gang="volcano")
    spec = {"name": "job", "kind": "pytorch", "min_instances": 1, "tasks": [task(instances=3, cards=8)]}
    report = preflight.check(sim.user, spec)
    assert "min_instances" in [each.field for each in report.warnings]
    assert [each.field for each in report.errors] == ["tasks.0.instances"]


@pytest.mark.parametrize(
    ("tasks", "fields", "words"),
    [
        ([task(instances=1)], {}, "Enter 1 or less"),
        ([task(instances=2)], {"kind": "tensorflow"}, "Only a PyTorch job"),
        ([task(instances=2), task("far")], {"federation": "both"}, "cross-pool job cannot be elastic"),
        ([task(instances=2, roles={"master": {"resources": {"cpu": 1}}})], {}, "all alike"),
        ([task(instances=2, command="torchrun --nnodes=1:2 train.py")], {}, "Leave out --nnodes"),
        ([task(instances=9, cards=8)], {"min_instances": 3}, "would not fit even if the pool were empty"),
    ],
)
def test_what_cannot_be_elastic_is_refused(sim, gpu, tasks, fields, words):
    Federation.objects.create(name="both").pools.set([gpu, sim.add_pool("far", "b")])
    with pytest.raises(Invalid, match=words):
        sim.submit(*tasks, **{"min_instances": 2} | fields)
