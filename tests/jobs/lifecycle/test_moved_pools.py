"""An admin points a pool elsewhere, at an awkward moment."""

import pytest
from django.core.exceptions import ValidationError

from jobs.submission import actions
from pools import changes, connection, fencing
from pools.models import Pool
from pools.monitor import record_health
from tests.factories import make_admin
from tests.harness.simulation import task
from tests.pools.factories import kubeconfig


def change(**settings):
    pool = Pool.objects.get(name="gpu")
    for name, value in settings.items():
        setattr(pool, name, value)
    changes.save(make_admin(), pool)


def test_a_retry_still_waits_for_a_silent_node_in_the_pools_old_namespace(sim, gpu):
    gpu.storage.create(name="data", type="host", path="/srv").workspaces.add(sim.workspace)
    job = sim.submit(task(output={"storage": "data"}), retries={"limit": 1, "backoff_seconds": 0})
    sim.run()
    [pod] = sim.pods(job)
    sim.server.silent_nodes.add(pod["spec"]["nodeName"])
    sim.server.delete(pod, 60)
    sim.run(300, every=30)
    change(namespace="new")
    sim.run(1800, every=300)
    assert (sim.state(job), job.attempt_number) == ("stopping", 1)
    sim.server.silent_nodes.clear()
    sim.run(5)
    assert [each["metadata"]["namespace"] for each in sim.pods(job)] == ["new"]


@pytest.fixture
def stopped_in_an_outage(sim, gpu):
    """A stopped job whose pod still runs, in a namespace that the pool has left meanwhile."""
    job = sim.submit()
    sim.run()
    sim.server.down = True
    actions.stop(sim.user, job)
    sim.run(120, every=30)
    change(namespace="new")
    sim.server.down = False
    return job


def test_what_is_left_in_a_pools_old_namespace_is_removed(sim, stopped_in_an_outage):
    sim.run(60, every=30)
    assert sim.leftovers(stopped_in_an_outage) == []


def test_an_old_namespace_that_is_out_of_reach_holds_no_job(sim, stopped_in_an_outage):
    sim.server.forbidden.add("pods")
    sim.run(60, every=30)
    assert stopped_in_an_outage.attempts.get().phase == "released"


@pytest.mark.parametrize(
    "settings",
    [
        {"namespace": "new", "kubeconfig": kubeconfig("https://a.invalid") + "\n"},
        {"kubeconfig": kubeconfig("https://b.invalid")},
    ],
    ids=["namespace", "server"],
)
def test_a_pool_does_not_move_from_under_a_job_that_starts_while_it_is_saved(sim, gpu, monkeypatch, settings):
    job, identify = sim.submit(), connection.identify

    def slowly(pool):
        sim.run()
        return identify(pool)

    monkeypatch.setattr(connection, "identify", slowly)
    with pytest.raises(ValidationError, match="jobs"):
        change(**settings)
    assert sim.state(job) == "running"


def test_a_pool_that_leaves_a_newer_consoles_cluster_needs_no_taking_over(sim, gpu):
    record_health(Pool.objects.get(name="gpu"), fencing.Superseded())
    change(kubeconfig=kubeconfig("https://b.invalid"))
    record_health(Pool.objects.get(name="gpu"), None)
    assert not Pool.objects.get(name="gpu").superseded
