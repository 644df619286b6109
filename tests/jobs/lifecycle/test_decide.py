import re
from dataclasses import replace

import pytest

from jobs.lifecycle import recovery
from jobs.lifecycle.decide import decide_state
from jobs.lifecycle.drivers.status import InstanceStatus, PoolStatus, update_instance, with_exit_code
from jobs.models.reasons import Reason, because
from jobs.models.why import Why
from tests.jobs.lifecycle.scenes import at, scene


def decision(observed):
    found = decide_state(observed)
    assert found.why.sentence
    return found.state, found.why.code


@pytest.mark.parametrize(
    ("policy", "states", "expected"),
    [
        ("all", ["running", "pending"], "starting"),
        ("all", ["running", "running"], "running"),
        ("all", [(0, 1), "running"], "running"),
        ("all", [(0, 1), (0, 2)], "succeeded"),
        ("all", [(0, 1), (1, 2)], "failed"),
        ("all", ["pending", (1, 2)], "failed"),
        ("leader", [(0, 1), "running"], "succeeded"),
        ("leader", ["running", (0, 1)], "running"),
        ("leader", [(0, 1), (1, 2)], "succeeded"),
        ("leader", [(0, 2), (1, 1)], "failed"),
        ("any", ["running", (0, 1)], "succeeded"),
        ("any", ["running", (1, 1)], "failed"),
    ],
)
def test_the_success_policy_decides(policy, states, expected):
    assert decision(scene(states, success_policy=policy))[0] == expected


@pytest.mark.parametrize(
    ("states", "expected"),
    [([(0, 1), "running"], "succeeded"), (["running", (0, 1)], "running"), (["running", (1, 1)], "failed")],
)
def test_success_does_not_wait_for_an_auxiliary_instance_but_its_failure_counts(states, expected):
    observed = scene(states)
    observed.plan.instances[1] = replace(observed.plan.instances[1], auxiliary=True)
    assert decision(observed)[0] == expected


def test_the_earliest_failure_is_blamed_unless_another_was_a_disruption():
    observed = scene([(1, 5), (2, 3), (1, 6)])
    assert decide_state(observed).why.sentence == "i1 ended with exit code 2."
    observed.instances[2].why = because(Why.DELETED, instance="i2")
    assert decision(observed) == ("failed", "deleted")


def test_a_stop_waits_for_the_containers_but_not_for_ever():
    observed = scene(["running", "stopped"], stop_grace_seconds=20)
    observed.stop_requested = True
    assert decision(observed)[0] == "stopping"
    observed.attempt.state = "stopping"
    observed.attempt.enter("terminating", at(0))
    assert decision(observed)[0] == "stopping"
    observed.clock.now = observed.clock.wake_at
    assert decision(observed)[0] == "stopped" and observed.clock.now > at(20)


def test_a_result_that_came_before_the_stop_stands():
    observed = scene([(0, 1)])
    observed.stop_requested = True
    assert decision(observed)[0] == "succeeded"


@pytest.mark.parametrize(("now", "state"), [(119, "starting"), (120, "failed")])
def test_a_bad_image_is_named_at_once_and_fails_the_job_after_a_grace_period(now, state):
    observed = scene(["running", "pending"], now)
    seen = InstanceStatus("u", why=because(Why.IMAGE_PULL, instance="i1", message="not found"))
    for second in (0, 60):
        update_instance(observed.instances[1], PoolStatus({"i1": seen}), observed.attempt, at(second))
    assert decision(observed) == (state, "image_pull")


def test_the_start_deadline_says_what_held_the_job_up():
    observed = scene(["running", "pending"], now=30, start_deadline_seconds=30)
    observed.instances[1].why = because(Why.PREPARING, instance="i1")
    observed.warnings = {"i1": "The volume does not mount."}
    expected = "Not every instance was running after 30 s. i1 is held up: The volume does not mount."
    assert decide_state(observed).why.sentence == expected


def test_a_job_waits_in_a_clusters_queue_without_limit_but_not_with_half_of_it_let_in():
    whole = scene(["pending", "pending"], now=10**6, pools=("a", "b"))
    whole.pools, whole.attempt.steps = dict.fromkeys("ab", PoolStatus(queued=True)), {}
    assert decision(whole) == ("starting", "in_cluster_queue")
    for now, expected in ((59, ("starting", "in_cluster_queue")), (60, ("stopped", "withdrawn"))):
        half = scene(["running", "pending"], now, pools=("a", "b"))
        half.pools["b"] = PoolStatus(queued=True)
        assert decision(half) == expected


@pytest.mark.parametrize(
    ("pools", "now", "state"),
    [(("a", "b"), 299, "running"), (("a", "b"), 300, "failed"), (("a",), 10**6, "running")],
)
def test_an_unreachable_pool_fails_only_a_cross_pool_job_and_only_after_the_grace_period(pools, now, state):
    observed = scene(["running", "running"], now, pools)
    observed.attempt.unreachable = {"a": at(0).isoformat()}
    assert decision(observed)[0] == state
    assert re.match("Pool a c.*not be reached", decide_state(observed).why.sentence)


def test_the_time_limit_sets_the_next_look():
    observed = scene(["running"], time_limit_seconds=11)
    assert decision(observed)[0] == "running" and observed.clock.wake_at == at(11)
    assert decision(scene(["running"], time_limit_seconds=10)) == ("failed", "time_limit")


@pytest.mark.parametrize(("restart", "state"), [(False, "running"), (True, "failed")])
def test_a_hang_fails_the_attempt_only_if_a_restart_is_wanted(restart, state):
    observed = scene(["running"] * 3, now=65, silence={"seconds": 60, "restart": restart})
    assert decision(observed) == ("running", "running")
    observed.hang = because(Why.HUNG, seconds=60)
    assert decision(observed) == (state, "hung") and "ank" not in decide_state(observed).why.sentence


def test_a_pod_of_the_same_name_but_another_uid_is_not_the_instance():
    observed = scene(["running"])
    update_instance(
        observed.instances[0], PoolStatus({"i0": InstanceStatus("new", "running")}), observed.attempt, at(1)
    )
    assert decision(observed) == ("failed", "deleted")


def test_an_instances_first_result_is_final():
    observed = scene([(0, 1)])
    update_instance(observed.instances[0], PoolStatus(), observed.attempt, at(2))
    assert decision(observed)[0] == "succeeded"


@pytest.mark.parametrize(
    ("code", "ended", "state"), [(1, 4, "failed"), (1, 6, "stopped"), (143, 5, "stopped")]
)
def test_after_the_halt_only_an_earlier_failure_counts_as_the_instances_own(code, ended, state):
    observed = scene(["running"])
    observed.attempt.state = "failed"
    observed.attempt.enter("terminating", at(5))
    seen = with_exit_code(InstanceStatus("u", finished_at=at(ended)), "i0", code)
    update_instance(observed.instances[0], PoolStatus({"i0": seen}), observed.attempt, at(7))
    assert (observed.instances[0].state, observed.instances[0].exit_code) == (state, code)


@pytest.mark.parametrize(
    ("code", "retries", "failures", "infrastructure", "expected"),
    [
        ("evicted", {}, 1, False, False),
        ("evicted", {"limit": 2}, 2, False, True),
        ("evicted", {"limit": 2}, 3, False, False),
        ("exit", {"limit": 2}, 1, False, False),
        ("exit", {"limit": 2}, 1, True, True),
        ("exit", {"limit": 2, "on_user_error": True}, 1, False, True),
        ("image_pull", {"limit": 2, "on_user_error": True}, 1, False, False),
        ("hung", {}, 1, False, True),
        ("hung", {}, 2, False, False),
        ("withdrawn", {}, 9, False, True),
    ],
)
def test_what_is_retried(code, retries, failures, infrastructure, expected):
    spec = scene(["running"], retries=retries).plan.spec
    assert recovery.should_retry(spec, Reason(Why(code)), failures, infrastructure) == expected


def test_the_backoff_doubles_up_to_an_hour():
    spec = scene(["running"]).plan.spec
    assert [recovery.backoff_seconds(spec, number) for number in (1, 2, 3, 5000)] == [10, 20, 40, 3600]


def test_no_reason_has_two_wordings_and_a_clusters_message_stays_text():
    assert len(Why) == len(Why.__members__)  # A code that is used twice would become an alias.
    cause = because(Why.POOL_SAYS, pool="a", message="100% of %(pool)s")
    assert because(Why.START_DEADLINE, seconds=1, cause=cause).sentence.endswith("100% of %(pool)s")
