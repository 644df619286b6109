import socket

import pytest
from django.utils import timezone

from jobs.admission.admitter import admit
from jobs.admission.waiting import explain, room
from jobs.submission import actions
from pools.bootstrap import ensure_local_pool
from pools.models import Allocation, Federation
from pools.sizes import Size
from tests.factories import make_admin, make_workspace
from tests.jobs.planning.plans import task
from tests.pools.factories import ASCEND, make_node, make_pool


@pytest.fixture
def team(db):
    return make_workspace()


@pytest.fixture
def submit(team):
    user = make_admin(workspace=team)
    return lambda *tasks, **fields: actions.submit(
        user, {"name": "j", "kind": "pytorch", "tasks": tasks} | fields
    )


def cards(pool, instances, count):
    return task(pool, instances=instances, resources={"accelerators": count})


def allocations(job):
    return {each.pool.name: each for each in Allocation.objects.filter(attempt__job=job.pk)}


def waiting(job):
    job.refresh_from_db()
    return explain(job, job.owner)


def test_a_cross_pool_job_holds_nothing_until_every_pool_has_room(team, submit):
    pools = [make_pool(name, [team], [make_node(name)]) for name in ("east", "west")]
    Federation.objects.create(name="both").pools.set(pools)
    first = submit(cards("west", 1, 8))
    both = submit(cards("east", 1, 8), cards("west", 1, 8), federation="both")
    admit()
    assert allocations(both) == {}
    assert "west" in waiting(both).sentence
    assert admit() == []
    Allocation.objects.filter(attempt__job=first.pk).update(released_at=timezone.now())
    assert admit() == [both.pk]
    assert allocations(both).keys() == {"east", "west"}
    assert waiting(both) is None


def test_a_waiting_job_is_told_its_place_and_what_would_start_now(team, submit):
    busy = [make_node(f"n{at}", foreign=Size(accelerators=used)) for at, used in enumerate((0, 4, 4))]
    make_pool("gpu", [team], busy)
    make_pool("spare", [team], [make_node("s1"), make_node("s2")])
    make_pool("npu", [team], [make_node(name, accelerator=ASCEND) for name in ("a1", "a2")], profile="ascend")
    _first, second = submit(cards("gpu", 3, 8)), submit(cards("gpu", 2, 8))
    admit()
    told = waiting(second)
    assert told.place == 2
    assert told.sentence == "In pool gpu it needs 2 nodes with 8 free GPUs; 1 has 8 and 2 have 4."
    shapes = [(t["pool"], t["instances"], t["resources"]) for a in told.alternatives for t in a.spec["tasks"]]
    assert shapes == [("gpu", 4, {"accelerators": 4}), ("spare", 2, {"accelerators": 8})]


def test_a_full_quota_is_named_and_bounds_the_room(team, submit):
    pool = make_pool("gpu", [team], [make_node("n1"), make_node("n2")])
    pool.grants.update(card_quota=10)
    _first, second = submit(cards("gpu", 1, 8)), submit(cards("gpu", 1, 4))
    admit()
    assert "8 of 10 GPUs are in use, and this job needs 4" in waiting(second).sentence
    assert room(pool, team, second.owner, [Size(accelerators=1), Size(cpu=32_000)]) == [2, 4]


def test_a_pool_with_its_own_queue_gets_jobs_whether_or_not_they_fit_now(team, submit):
    make_pool("gpu", [team], [make_node()], gang="volcano")
    jobs = [submit(cards("gpu", 1, 8)) for _ in range(2)]
    admit()
    assert all(allocations(job) for job in jobs)


def test_local_jobs_get_cards_and_ports_of_their_own(team, submit, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    ensure_local_pool()
    jobs = [submit(cards("local", 2, 1)), submit(cards("local", 1, 1)), submit(cards("local", 1, 1))]
    admit()
    first, second = (allocations(job)["local"].placement for job in jobs[:2])
    assert (first["devices"], second["devices"]) == ({"0": ["4"], "1": ["5"]}, {"0": ["6"]})
    assert first["port"] != second["port"]
    assert allocations(jobs[2]) == {}


def test_a_job_waits_for_the_port_that_it_named(team, submit):
    ensure_local_pool()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        job = submit(task("local"), port=port)
        admit()
        assert f"Port {port} is in use" in waiting(job).sentence
    admit()
    assert allocations(job)["local"].placement["port"] == port
