"""A restored backup, or a copy of the console, beside jobs that a newer database started."""

from contextlib import contextmanager

import pytest
from django.core.management import CommandError, call_command
from django.db import transaction

from jobs.lifecycle import orphans
from jobs.submission import actions
from pools import fencing
from pools.kube import KubeClient
from pools.models import FencingToken, Pool
from pools.monitor import record_health
from tests.factories import api_client, make_admin


@contextmanager
def then_restored():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@pytest.fixture
def restored(sim, gpu):
    """A job that the backup knows, and one that it does not. Both run."""
    known = sim.submit()
    sim.run()
    with then_restored():
        newer = sim.submit()
        sim.run()
    return known, newer


def notice(pool):
    """As the pool's monitor does."""
    with pytest.raises(fencing.Superseded) as raised:
        fencing.verify(KubeClient(pool))
    record_health(pool, raised.value)


def test_a_restored_console_starts_stops_and_deletes_nothing(sim, gpu, restored):
    before, waiting = repr(sim.server.objects), sim.submit()
    actions.stop(sim.user, restored[0])
    orphans.remove(gpu)
    sim.run(10)
    assert repr(sim.server.objects) == before
    assert sim.state(waiting) != "failed"


def test_an_admin_sees_what_taking_over_deletes(sim, gpu, restored, client):
    known, newer = restored
    notice(gpu)
    waiting, admin, url = sim.submit(), make_admin(), "/api/v1/pools/gpu/take-over/"
    sim.run()
    assert "until a site admin takes it over" in sim.reason(waiting)
    name = sim.pods(newer)[0]["metadata"]["name"]
    client.force_login(admin)
    assert "/pools/gpu/take-over/" in client.get("/pools/gpu/").text
    assert name in client.get("/pools/gpu/take-over/").text
    assert api_client(admin).get(url).json() == {"instances": [name]}
    assert api_client(sim.user).post(url).status_code == 403
    with pytest.raises(CommandError, match=name):
        call_command("take_over", "gpu")

    assert api_client(admin).post(url).status_code == 204
    sim.run()
    assert (sim.leftovers(newer), sim.state(known), sim.state(waiting)) == ([], "running", "running")
    assert api_client(admin).post(url).status_code == 400


def test_a_backup_from_before_the_first_token_deletes_nothing(sim, gpu):
    with then_restored():
        newer = sim.submit()
        sim.run()
    KubeClient(gpu).delete("v1", "ConfigMap", fencing.config_map_name())
    for _ in range(2):
        orphans.remove(gpu)
    sim.run()
    assert sim.pods(newer)
    notice(gpu)
    assert Pool.objects.get().superseded


def test_the_latest_console_removes_what_a_crash_left(sim, gpu):
    job = sim.submit()
    sim.run()
    job.attempts.update(phase="released")
    orphans.remove(gpu)
    sim.run()
    assert sim.leftovers(job) == []


def test_an_attempt_that_ends_during_the_search_is_left_for_the_next(sim, gpu, monkeypatch):
    job, listing = sim.submit(), KubeClient.list
    sim.run()

    def end_and_list(*arguments, **options):
        job.attempts.update(phase="released")
        return listing(*arguments, **options)

    monkeypatch.setattr(KubeClient, "list", end_and_list)
    before = repr(sim.server.objects)
    orphans.remove(gpu)
    assert repr(sim.server.objects) == before
    orphans.remove(gpu)
    sim.run()
    assert sim.leftovers(job) == []


def test_a_crash_while_the_token_changes_locks_nobody_out(sim, gpu, monkeypatch):
    cluster, swap = KubeClient(gpu), fencing._swap
    fencing.rotate(cluster)
    for written in (False, True):

        def crash(*arguments, written=written):
            if written:
                swap(*arguments)
            raise SystemExit

        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(fencing, "_swap", crash)
            fencing.rotate(cluster)
        assert fencing.verify(cluster)
    tokens = FencingToken.objects.count()
    fencing.rotate(cluster)
    assert FencingToken.objects.count() == tokens


def test_pods_can_be_deleted_once_the_console_has_prepared_its_removal(sim, gpu):
    job = sim.submit()
    sim.run()
    call_command("remove_finalizers")
    sim.server.delete(sim.pods(job)[0])
    sim.server.run_kubelets()
    assert sim.pods(job) == []
