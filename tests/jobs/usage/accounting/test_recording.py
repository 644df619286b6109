"""What is stored for the report while jobs run: prices, idle time and capacity."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from django.utils import timezone

from accounts.models import AuditEntry
from jobs import tasks
from jobs.lifecycle.removal import remove_job
from jobs.models import CapacityChange, IdleTime
from jobs.usage.accounting import capacity
from jobs.usage.samples import Accelerator, Sample
from jobs.watcher.sampler import queries
from pools.capacity import clusters
from pools.capacity.sources import nodes_of
from pools.models import Allocation, Federation, Pool
from tests.factories import api_client, make_admin
from tests.harness.simulation import task
from tests.jobs.usage.recording import GIB, IDLE, SPINNING, WORKING, Recording
from tests.pools.factories import make_node, make_pool


def total(sim):
    return api_client(sim.user).get("/api/v1/usage/").json()["total"]


@pytest.fixture
def flavors(gpu):
    gpu.flavors.create(name="one", accelerators=1, price=Decimal("2.5"), is_default=True)
    gpu.flavors.create(name="two", accelerators=2, price=Decimal("4.0001"))
    gpu.flavors.create(name="unpriced", accelerators=4)


@pytest.mark.parametrize(
    ("kind", "size", "price", "unpriced"),
    [
        ("pytorch", {}, "5", 0),
        ("pytorch", {"flavor": "two"}, "8.0002", 0),
        ("pytorch", {"flavor": "two", "roles": {"worker": {"flavor": "one"}}}, "6.5001", 0),
        ("pytorch", {"flavor": "two", "roles": {"worker": {"resources": {"accelerators": 2}}}}, "4.0001", 1),
        ("pytorch", {"flavor": "unpriced"}, None, 2),
        ("pytorch", {"cards": 1}, None, 2),
        ("mindspore", {"flavor": "two"}, "8.0002", 1),  # Its scheduler takes no cards.
    ],
)
def test_an_attempt_is_priced_by_the_flavors_of_its_instances(sim, flavors, kind, size, price, unpriced):
    sim.submit(task(instances=2, **size), kind=kind)
    sim.run()
    held = Allocation.objects.get()
    assert (held.hourly_price, held.unpriced_instances) == (price and Decimal(price), unpriced)


def test_a_new_price_leaves_the_past_and_a_deleted_job_is_still_one_job(sim, gpu, flavors):
    sim.time_machine.move_to(datetime(2030, 1, 10, tzinfo=UTC), tick=False)
    sim.servers["b"].add_node("far")
    west = sim.add_pool("west", "b")
    west.flavors.create(name="one", accelerators=1, price=1, is_default=True)
    Federation.objects.create(name="both").pools.set([gpu, west])
    job = sim.submit(task(), task("west"), federation="both")
    sim.wait(60)
    sim.run()
    gpu.flavors.update(price=100)
    sim.wait(7200)
    remove_job(job)
    found = total(sim)
    assert [found[name] for name in ("cost", "jobs", "job_hours", "waits")] == ["7.0000", 1, 2, 1]
    assert found["mean_wait_seconds"] == 60


def test_a_price_is_set_in_the_form_or_the_api_and_audited(gpu, client):
    admin = make_admin()
    client.force_login(admin)
    client.post(
        "/pools/gpu/flavors/-/new/",
        {"name": "one", "accelerators": 1, "price": " 1200.5 "},
    )
    assert "1,200.50<" in client.get("/pools/gpu/flavors/").text
    api, path = api_client(admin), "/api/v1/pools/gpu/flavors/one/"
    replies = [api.patch(path, {"price": each}, format="json") for each in ("-1", "NaN", 0.0125, None)]
    assert [each.status_code for each in replies] == [400, 400, 200, 200]
    assert [each.json()["price"] for each in replies[2:]] == ["0.0125", None]
    changes = [each for entry in AuditEntry.objects.order_by("pk") for each in entry.changes]
    assert [each["new"] for each in changes if each["field"] == "price"] == ["1200.5", "0.0125", None]


def test_idle_time_is_kept_by_month_through_a_restart_and_the_jobs_deletion(sim, gpu):
    sim.time_machine.move_to(datetime(2030, 1, 31, 23, 59, 25, tzinfo=UTC), tick=False)
    job = sim.submit(task(cards=4))
    recording = Recording(sim, job)
    cards = [IDLE, SPINNING, WORKING, Accelerator(memory_bytes=GIB)]
    recording.run(60, lambda _rank, _passed: {"accelerators": cards})
    recording.restart()
    recording.run(20, lambda _rank, _passed: {"accelerators": [IDLE] * 4})
    remove_job(job)
    rows = IdleTime.objects.order_by("month").values_list("month__month", "measured_seconds", "idle_seconds")
    assert list(rows) == [(1, 90, 30), (2, 170, 110)]
    assert total(sim)["idle_share"] == round(110 / 170, 4)


def test_a_sample_cannot_claim_more_time_than_has_passed(sim, gpu):
    recorder = Recording(sim, sim.submit(task(cards=1))).recorder
    for time in (0, 2):
        recorder.add(0, Sample(time, 10**6, accelerators=[WORKING]))
    queries.save([recorder])
    assert IdleTime.objects.get().measured_seconds == 45 + 2


def test_capacity_is_stored_when_it_changes(db):
    def stored():
        capacity.record()
        return list(CapacityChange.objects.order_by("pk").values_list("pool__name", "cards", "shared"))

    make_pool("unseen")
    pool = make_pool("a", nodes=[make_node("n1"), make_node("n2")])
    tasks.housekeeping(timezone.now().isoformat())
    assert CapacityChange.objects.count() == 1
    assert stored() == [("a", 16, False)]
    clusters.join(make_pool("b"), "a", None)
    assert stored()[1:] == [("a", 16, True), ("b", 16, True)]
    Pool.objects.filter(pk=pool.pk).update(reachable=False)
    assert stored()[3:] == [("a", None, False), ("b", 16, False)]


def test_a_pool_that_is_deleted_meanwhile_does_not_hold_up_the_others(transactional_db, monkeypatch):
    for name in "abc":
        make_pool(name, nodes=[make_node(name)])

    def delete_after_reading(pools):
        nodes = nodes_of(pools)
        Pool.objects.get(name="b").delete()
        return nodes

    monkeypatch.setattr(capacity, "nodes_of", delete_after_reading)
    capacity.record()
    assert sorted(CapacityChange.objects.values_list("pool__name", flat=True)) == ["a", "c"]
