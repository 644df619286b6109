import re
from dataclasses import replace

import pytest

from jobs.lifecycle import recovery
from jobs.lifecycle.decide import decide
from jobs.lifecycle.sighting import PoolView, Sighting, absorb, with_exit_code
from jobs.reasons import WORDING, Reason, because
from tests.lifecycle.scenes import at, scene


def verdict(facts):
    found = decide(facts)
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
    assert verdict(scene(states, success_policy=policy))[0] == expected


@pytest.mark.parametrize(
    ("states", "expected"),
    [([(0, 1), "running"], "succeeded"), (["running", (0, 1)], "running"), (["running", (1, 1)], "failed")],
)
def test_success_does_not_wait_for_an_auxiliary_instance_but_its_failure_counts(states, expected):
    facts = scene(states)
    facts.plan.instances[1] = replace(facts.plan.instances[1], auxiliary=True)
    assert verdict(facts)[0] == expected


def test_the_earliest_failure_is_blamed_unless_another_was_a_disruption():
    facts = scene([(1, 5), (2, 3), (1, 6)])
    assert decide(facts).why.sentence == "i1 ended with exit code 2."
    facts.instances[2].why = because("deleted", instance="i2")
    assert verdict(facts) == ("failed", "deleted")


def test_a_stop_waits_for_the_containers_but_not_for_ever():
    facts = scene(["running", "stopped"], stop_grace_seconds=20)
    facts.stop_requested = True
    assert verdict(facts)[0] == "stopping"
    facts.attempt.state, facts.attempt.halted_at = "stopping", at(0)
    assert verdict(facts)[0] == "stopping"
    facts.clock.now = facts.clock.wake_at
    assert verdict(facts)[0] == "stopped" and facts.clock.now > at(20)


def test_a_result_that_came_before_the_stop_stands():
    facts = scene([(0, 1)])
    facts.stop_requested = True
    assert verdict(facts)[0] == "succeeded"


@pytest.mark.parametrize(("now", "state"), [(119, "starting"), (120, "failed")])
def test_a_bad_image_is_named_at_once_and_fails_the_job_after_a_grace_period(now, state):
    facts = scene(["running", "pending"], now)
    seen = Sighting("u", why=because("image_pull", instance="i1", message="not found"))
    for second in (0, 60):
        absorb(facts.instances[1], PoolView({"i1": seen}), facts.attempt, at(second))
    assert verdict(facts) == (state, "image_pull")


def test_the_start_deadline_says_what_held_the_job_up():
    facts = scene(["running", "pending"], now=30, start_deadline_seconds=30)
    facts.instances[1].why = because("preparing", instance="i1")
    facts.warnings = {"i1": "The volume does not mount."}
    expected = "Not every instance was running after 30 s. i1 is held up: The volume does not mount."
    assert decide(facts).why.sentence == expected


def test_a_job_waits_in_a_clusters_queue_without_limit_but_not_with_half_of_it_let_in():
    whole = scene(["pending", "pending"], now=10**6, pools=("a", "b"))
    whole.views, whole.attempt.scheduled_at = dict.fromkeys("ab", PoolView(queued=True)), None
    assert verdict(whole) == ("starting", "in_cluster_queue")
    for now, expected in ((59, ("starting", "in_cluster_queue")), (60, ("stopped", "withdrawn"))):
        half = scene(["running", "pending"], now, pools=("a", "b"))
        half.views["b"] = PoolView(queued=True)
        assert verdict(half) == expected


@pytest.mark.parametrize(
    ("pools", "now", "state"),
    [(("a", "b"), 299, "running"), (("a", "b"), 300, "failed"), (("a",), 10**6, "running")],
)
def test_an_unreachable_pool_fails_only_a_cross_pool_job_and_only_after_the_grace_period(pools, now, state):
    facts = scene(["running", "running"], now, pools)
    facts.attempt.unreachable = {"a": at(0).isoformat()}
    assert verdict(facts)[0] == state
    assert re.match("Pool a c.*not be reached", decide(facts).why.sentence)


def test_the_time_limit_sets_the_next_look():
    facts = scene(["running"], time_limit_seconds=11)
    assert verdict(facts)[0] == "running" and facts.clock.wake_at == at(11)
    assert verdict(scene(["running"], time_limit_seconds=10)) == ("failed", "time_limit")


@pytest.mark.parametrize(("restart", "state"), [(False, "running"), (True, "failed")])
def test_silence_names_the_rank_that_went_quiet_first_among_those_that_print(restart, state):
    facts = scene(["running"] * 3, now=65, silence={"seconds": 60, "restart": restart})
    facts.last_output, facts.silent_since = {1: at(5), 2: at(2)}, at(5)
    assert (decide(facts).state, decide(facts).why.args["rank"]) == (state, 2)
    facts.silent_since = at(6)
    assert verdict(facts) == ("running", "running")


def test_a_pod_of_the_same_name_but_another_uid_is_not_the_instance():
    facts = scene(["running"])
    absorb(facts.instances[0], PoolView({"i0": Sighting("new", "running")}), facts.attempt, at(1))
    assert verdict(facts) == ("failed", "deleted")


def test_an_instances_first_result_is_final():
    facts = scene([(0, 1)])
    absorb(facts.instances[0], PoolView(), facts.attempt, at(2))
    assert verdict(facts)[0] == "succeeded"


@pytest.mark.parametrize(
    ("code", "ended", "state"), [(1, 4, "failed"), (1, 6, "stopped"), (143, 5, "stopped")]
)
def test_after_the_halt_only_an_earlier_failure_counts_as_the_instances_own(code, ended, state):
    facts = scene(["running"])
    facts.attempt.state, facts.attempt.halted_at = "failed", at(5)
    seen = with_exit_code(Sighting("u", finished_at=at(ended)), "i0", code)
    absorb(facts.instances[0], PoolView({"i0": seen}), facts.attempt, at(7))
    assert (facts.instances[0].state, facts.instances[0].exit_code) == (state, code)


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
    assert recovery.should_retry(spec, Reason(code), failures, infrastructure) == expected


def test_the_backoff_doubles_up_to_an_hour():
    spec = scene(["running"]).plan.spec
    assert [recovery.backoff_seconds(spec, number) for number in (1, 2, 3, 5000)] == [10, 20, 40, 3600]


def test_no_reason_has_two_wordings_and_a_clusters_message_stays_text():
    codes = [code for sentences in WORDING.values() for code in sentences]
    assert len(codes) == len(set(codes))
    cause = because("pool_says", pool="a", message="100% of %(pool)s")
    assert because("start_deadline", seconds=1, cause=cause).sentence.endswith("100% of %(pool)s")
