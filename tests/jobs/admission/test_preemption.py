"""Borrowing and preemption, through the real admitter and reconciler."""

import pytest
from django.core.exceptions import PermissionDenied

from jobs.models import Channel, Notice, Subscription
from jobs.planning import Invalid
from jobs.submission import actions, preflight
from pools.models import Federation, Grant, Pool
from tests.factories import make_admin, make_user, make_workspace
from tests.harness.simulation import task

FOR_QUOTA = "Preempted for a job that is within its workspace's quota."


@pytest.fixture
def lender(sim, gpu):
    """A member of a second workspace. Each of the two is guaranteed 8 of the 16 cards."""
    other = make_workspace("other", max_priority=100)
    sim.workspace.max_priority = 100
    sim.workspace.save()
    gpu.grants.create(workspace=other)
    gpu.grants.update(card_quota=8)
    return make_user("lender", other)


def states(sim, *jobs):
    return [sim.state(job) for job in jobs]


def start(sim, *tasks, **fields):
    job = sim.submit(*tasks, **{"preemptible": True} | fields)
    sim.run()
    assert sim.state(job) == "running"
    return job


def subscribe(user):
    channel = Channel.objects.create(name="chat", url="json://chat.invalid", service="JSON")
    Subscription.objects.create(user=user, channel=channel, occasion="preempted")


def test_a_borrower_gives_way_after_its_minimum_run_and_comes_back(sim, lender):
    subscribe(sim.user)
    own, borrower = start(sim, task(cards=8), preemptible=False), start(sim, task(cards=8))
    taker = sim.submit(task(cards=8), user=lender)
    sim.run(280, every=70)
    assert states(sim, own, borrower, taker) == ["running", "running", "queued"]

    sim.run(30)
    assert states(sim, own, borrower, taker) == ["running", "queued", "running"]
    first = borrower.attempts.first()
    assert (first.state, first.reason, borrower.attempt_number) == ("stopped", FOR_QUOTA, 2)
    assert FOR_QUOTA in Notice.objects.get(job=borrower).body

    sim.server.exit(sim.pods(taker)[0], 0)
    sim.run()
    sim.server.exit(sim.pods(borrower)[0], 0)
    sim.run()
    assert (sim.state(borrower), sim.leftovers(borrower)) == ("succeeded", [])


def test_preemption_spends_no_retry_and_lengthens_no_pause(sim, lender):
    start(sim, task(cards=8), preemptible=False)
    borrower = start(sim, task(cards=8), retries={"limit": 1, "on_user_error": True, "backoff_seconds": 10})
    sim.wait(300)
    taker = start(sim, task(cards=8), user=lender, preemptible=False)
    actions.stop(lender, taker)
    sim.run()
    sim.server.exit(sim.pods(borrower)[0], 1)
    sim.run()
    assert "Attempt 3 will start after a pause of 10 s" in sim.reason(borrower)


def test_a_quota_still_caps_a_job_that_did_not_opt_in_and_nothing_preempts_it(sim, lender):
    jobs = [start(sim, task(cards=8), preemptible=False, user=user) for user in (sim.user, lender)]
    urgent = sim.submit(task(cards=8), priority=100)
    sim.run(600, every=300)
    assert states(sim, *jobs, urgent) == ["running", "running", "queued"]
    with pytest.raises(Invalid, match="needs 16 GPUs; the workspace's quota in pool gpu is 8"):
        sim.submit(task(instances=2, cards=8))


def test_an_admin_can_let_a_priority_preempt_any_job_and_free_its_own_quota(sim, lender):
    Pool.objects.update(preempts_by_priority=True, min_run_seconds=0)
    own, others = (start(sim, task(cards=8), preemptible=False, user=user) for user in (sim.user, lender))
    urgent = sim.submit(task(cards=8), priority=100)
    sim.run(10)
    assert states(sim, own, others, urgent) == ["queued", "running", "running"]
    assert own.attempts.first().reason == "Preempted for a job of higher priority."


def test_nobody_is_preempted_unless_the_whole_job_then_fits(sim, gpu, lender):
    Grant.objects.update(card_quota=None)
    firm, yielding = start(sim, task(cards=8), preemptible=False), start(sim, task(cards=8))
    urgent = sim.submit(task(instances=2, cards=8), priority=1)
    sim.run(600, every=300)
    assert (states(sim, firm, yielding, urgent), yielding.attempt_number) == (["running"] * 2 + ["queued"], 1)


def test_the_fewest_victims_are_taken_and_of_those_the_youngest(sim, lender):
    Grant.objects.filter(workspace=sim.workspace).update(card_quota=0)
    jobs, sim.server.follows_preferences = [], True
    for cards in (4, 4, 4, 2, 2):
        jobs.append(start(sim, task(cards=cards)))
        sim.wait(300)
    taker = sim.submit(task(cards=4), user=lender)
    sim.run(10)
    assert states(sim, taker, *jobs) == ["running", "running", "running", "queued", "running", "running"]


@pytest.mark.parametrize(("own_cards", "victims"), [(4, ["others", "others"]), (8, ["own"])])
def test_a_teams_own_preemptible_job_gives_way_only_if_the_quota_needs_that(sim, lender, own_cards, victims):
    sim.server.follows_preferences = True
    Grant.objects.exclude(workspace=sim.workspace).update(card_quota=0)
    jobs = [start(sim, task(cards=own_cards), name="own")]
    jobs += [start(sim, task(cards=2), user=lender, name="others") for _ in range((16 - own_cards) // 2)]
    taker = sim.submit(task(cards=4))
    sim.run(310, every=155)
    assert (sim.state(taker), [job.name for job in jobs if sim.state(job) == "queued"]) == (
        "running",
        victims,
    )


def test_a_borrower_of_higher_priority_does_not_take_back_what_it_gave(sim, lender):
    start(sim, task(cards=8), preemptible=False)
    borrower = start(sim, task(cards=8), priority=100)
    taker = sim.submit(task(cards=8), user=lender, preemptible=True)
    sim.run(1800, every=150)
    assert (states(sim, borrower, taker), taker.attempt_number) == (["queued", "running"], 1)


def test_the_room_that_a_victim_leaves_goes_to_the_job_that_asked(sim, lender):
    Grant.objects.update(card_quota=None)
    Pool.objects.update(min_run_seconds=0)
    victims = [start(sim, task(cards=8), stop_grace_seconds=600) for _ in range(2)]
    sim.reads_logs = False  # A pod is not deleted before its log is stored.
    urgent = sim.submit(task(instances=2, cards=8), priority=1)
    sim.run(30)
    assert "ending to make room" in sim.reason(urgent)
    victims[0].latest_attempt.instances.update(logs_drained=True)
    short = sim.submit(task(cards=1), priority=1, user=lender, time_limit_seconds=5, stop_grace_seconds=1)
    sim.run(300, every=100)
    sim.reads_logs = True
    sim.run(10)
    assert states(sim, urgent, short, *victims) == ["running", "queued", "queued", "queued"]


def test_no_second_victim_is_taken_while_the_first_ones_pod_is_still_listed(sim, lender, monkeypatch):
    Grant.objects.filter(workspace=sim.workspace).update(card_quota=0)
    borrowers = [start(sim, task(cards=8)) for _ in range(2)]
    sim.wait(300)
    taker = sim.submit(task(cards=8), user=lender)
    with monkeypatch.context() as lagging:
        lagging.setattr("pools.capacity.clusters.store_nodes", lambda *_arguments: False)
        sim.run(10)
    sim.run()
    assert states(sim, taker, *borrowers) == ["running", "running", "queued"]
    assert borrowers[0].attempt_number == 1


def test_a_preemptible_job_may_use_reserved_nodes_until_they_are_needed(sim, gpu):
    holder = start(sim, task(cards=1), preemptible=False)
    big = sim.submit(task(instances=2, cards=8))
    filler = start(sim, task(cards=8))
    sim.run(3600, every=1200)
    assert states(sim, big, filler) == ["queued", "running"]
    sim.server.exit(sim.pods(holder)[0], 0)
    sim.run(10)
    assert states(sim, big, filler) == ["running", "queued"]
    assert "for which its resources were reserved" in filler.attempts.first().reason


def test_retained_containers_give_way_too(sim, lender):
    borrower = start(sim, task(instances=2, cards=8), retention={"when": "always", "seconds": 3600})
    for pod in sim.pods(borrower):
        sim.server.exec_output[pod["metadata"]["name"]] = "0\n"
        pod["status"]["containerStatuses"][0]["ready"] = False
    sim.run(10)
    assert (sim.state(borrower), bool(borrower.retained_until)) == ("succeeded", True)
    taker = sim.submit(task(cards=8), user=lender)
    sim.run(10)
    assert (states(sim, borrower, taker), borrower.attempt_number) == (["succeeded", "running"], 1)


def test_a_job_across_pools_gives_way_whole_and_takes_from_each_pool(sim, gpu, lender):
    sim.servers["b"].add_node("w1")
    west = sim.add_pool("west", "b", [sim.workspace, make_workspace("other")])
    west.grants.update(card_quota=8)
    Federation.objects.create(name="both").pools.set([gpu, west])
    Grant.objects.filter(workspace=sim.workspace).update(card_quota=0)
    both = start(sim, task(cards=8), task("west", cards=8), federation="both")
    single = start(sim, task(cards=8))
    taker = sim.submit(task(cards=8), task("west", cards=8), federation="both", user=lender)
    sim.run(310, every=155)
    assert states(sim, both, single, taker) == ["queued", "running", "running"]
    assert sim.pods(both) == []


def test_nobody_gives_way_to_a_job_that_would_be_refused(sim, lender):
    borrower = start(sim, task(instances=2, cards=8))
    taker = sim.submit(task(cards=8), user=lender)
    lender.is_active = False
    lender.save()
    sim.run(310, every=155)
    assert (states(sim, borrower, taker), borrower.attempt_number) == (["running", "failed"], 1)


def test_a_victim_that_its_owner_stops_meanwhile_stays_stopped(sim, lender):
    borrower = start(sim, task(instances=2, cards=8))
    sim.reads_logs = False
    sim.submit(task(cards=8), user=lender)
    sim.run(310, every=155)
    assert sim.state(borrower) == "stopping"
    actions.stop(sim.user, borrower)
    sim.reads_logs = True
    sim.run(10)
    assert (sim.state(borrower), borrower.reason, borrower.attempt_number) == (
        "stopped",
        "Stopped on request.",
        1,
    )


def test_nothing_is_borrowed_where_another_scheduler_keeps_the_queue(sim, lender):
    Pool.objects.update(gang="volcano")
    spec = {"name": "j", "kind": "pytorch", "preemptible": True, "tasks": [task(instances=2, cards=8)]}
    report = preflight.check(sim.user, spec)
    assert "quota in pool gpu is 8" in report.errors[0].message
    assert "stays within the quota" in report.warnings[-1].message


def test_an_admin_requeues_a_job_behind_the_others_and_its_owner_learns_why(sim, gpu):
    subscribe(sim.user)
    admin, whole = make_admin(workspace=sim.workspace), task(instances=2, cards=8)
    job, waiting = start(sim, whole, preemptible=False), sim.submit(whole)
    with pytest.raises(PermissionDenied):
        actions.requeue(sim.user, job, "Mine")
    for target, comment, complaint in (
        (job, " \r\n", "Give a reason"),
        (waiting, "Why", "starting or running"),
    ):
        with pytest.raises(Invalid, match=complaint):
            actions.requeue(admin, target, comment)
    actions.requeue(admin, job, " Fans are 100% <b>broken</b>\r\n")
    sim.run(10)
    assert states(sim, job, waiting) == ["queued", "running"]
    assert "sent the job back to the queue: Fans are 100% <b>broken</b>" in Notice.objects.get().body


@pytest.mark.parametrize("instances", [1, 2])
def test_an_admins_reason_for_a_stop_reaches_the_owner(sim, gpu, instances):
    subscribe(sim.user)
    start(sim, task(cards=8), preemptible=False)
    job = sim.submit(task(instances=instances, cards=8))  # With two it waits.
    sim.run()
    actions.stop(make_admin("boss"), job, "Wrong pool")
    sim.run(10)
    assert (sim.state(job), job.reason) == ("stopped", "Stopped by boss: Wrong pool")
    assert job.reason in Notice.objects.get().body
