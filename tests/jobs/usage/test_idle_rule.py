"""A pool's rule for jobs that hold idle accelerators."""

import pytest

from jobs.lifecycle import idle
from jobs.models import Channel
from jobs.usage.samples import Accelerator
from tests.factories import api_client, make_admin
from tests.harness.simulation import task
from tests.jobs.usage.recording import IDLE, SPINNING, WORKING, Recording


@pytest.fixture
def holders(sim, gpu):
    """Four jobs that fill the pool, whose rule allows two idle minutes."""
    assert api_client(make_admin()).patch("/api/v1/pools/gpu/", {"idle_minutes": 2}).status_code == 200
    return [Recording(sim, sim.submit(task(cards=4))) for _ in range(4)]


def go_on(sim, holders, seconds, accelerator=lambda number, t: IDLE):
    for passed in range(0, seconds, 30):
        sim.wait(30)
        for number, each in enumerate(holders):
            if sim.state(each.job) == "running":
                value = accelerator(number, passed)
                each.record(lambda rank, value=value: value and {"accelerators": [IDLE] * 3 + [value]})
        idle.apply_rules()
        sim.run()
    return [sim.state(each.job) for each in holders]


def test_the_owner_is_told_first_and_a_job_is_stopped_only_for_one_that_waits(sim, holders):
    sim.user.subscriptions.create(channel=Channel.objects.create(name="room"), occasion="idle")
    first = holders[0].job
    assert go_on(sim, holders, 600) == ["running"] * 4
    assert first.events.filter(reason_code="idle").count() == 1 and "will stop it" in first.notices.get().body

    waiter = sim.submit(task(cards=4))
    assert go_on(sim, holders, 120).count("stopped") == 1 and sim.state(waiter) == "running"
    [stopped] = [each.job for each in holders if each.job.state == "stopped"]
    assert stopped.reason.startswith("Stopped by the rule of pool gpu: its GPUs had been idle for 10 min")
    assert "Stopped by the rule" in stopped.notices.get().body


def test_the_notice_runs_out_even_if_a_job_waits_already(sim, holders):
    sim.submit(task(cards=8))
    assert go_on(sim, holders, 240) == ["running"] * 4
    states = go_on(sim, holders, 120)
    nodes = {each.job.latest_attempt.instances.get().node for each in holders if each.job.state == "stopped"}
    assert (states.count("stopped"), len(nodes)) == (2, 1)


@pytest.mark.parametrize(
    "accelerator",
    [
        lambda number, t: Accelerator(),
        lambda number, t: None,
        lambda number, t: SPINNING,
        lambda number, t: IDLE if t % 210 else WORKING,
        lambda number, t: IDLE if t % 210 else Accelerator(),
        lambda number, t: IDLE if t < 180 else None,
    ],
    ids=["unknown", "no samples", "only spinning", "works at times", "unknown at times", "samples end"],
)
def test_it_never_acts_on_what_is_not_known_to_be_idle(sim, holders, accelerator):
    sim.submit(task(cards=4))
    assert go_on(sim, holders, 480, accelerator) == ["running"] * 4


def test_nothing_is_stopped_for_a_job_that_it_would_not_help(sim, holders):
    sim.submit(task(instances=2, cards=8))
    assert go_on(sim, holders, 420, lambda number, t: IDLE if number else WORKING) == ["running"] * 4
