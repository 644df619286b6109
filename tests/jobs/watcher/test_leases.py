import asyncio
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.models import WatcherLease
from jobs.watcher.catching_up import unsettled_jobs
from jobs.watcher.leases import TIMERS, Leases
from jobs.watcher.loops import BatchedQuery
from jobs.watcher.pods import _is_steady
from jobs.watcher.shards import SHARDS

WATCHES = {"pool 1", "pool 2", "cluster 1"}
ALL_WORK = {*SHARDS, TIMERS, *WATCHES}


@pytest.fixture(autouse=True)
def long_term(monkeypatch):
    monkeypatch.setattr("jobs.watcher.leases.TERM", timedelta(hours=1))


def take_turns(*watchers, rounds=3, watches=WATCHES):
    for watcher in watchers * rounds:
        watcher.note(watcher.share(watches), time.monotonic())
    return [watcher.held & ALL_WORK for watcher in watchers]


def lapse(*watchers):
    held = WatcherLease.objects.filter(lease_holder__in=[each.holder for each in watchers])
    held.update(lease_until=timezone.now() - timedelta(minutes=1))


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_each_part_of_the_work_has_one_watcher_and_the_shares_are_even(db, count):
    shares = take_turns(*(Leases() for _ in range(count)))

    assert sorted(name for share in shares for name in share) == sorted(ALL_WORK)
    assert max(len(share & set(SHARDS)) for share in shares) == -(-64 // count)


def test_a_dead_watchers_work_goes_to_the_others_and_theirs_stays(db):
    dead, *others = watchers = [Leases() for _ in range(3)]
    before = take_turns(*watchers)[1:]
    lapse(dead)
    after = take_turns(*others, rounds=1)

    assert after[0] | after[1] == ALL_WORK
    assert before[0] < after[0] and before[1] < after[1]
    assert not WatcherLease.objects.filter(lease_holder=dead.holder).exists()


def test_an_outage_of_the_database_moves_no_work(db):
    before = take_turns(*(watchers := [Leases(), Leases()]))
    lapse(*watchers)
    for each in watchers:
        each.note(each.held, time.monotonic() - 7200)

    assert take_turns(*watchers, rounds=1) == before


def test_a_watcher_that_stops_or_is_restarted_under_its_name_is_replaced_at_once(db):
    take_turns(Leases("up"))
    restarted = Leases("up")
    assert take_turns(restarted, rounds=1) == [ALL_WORK]

    restarted.release()
    assert take_turns(Leases(), rounds=1) == [ALL_WORK]


def test_a_deleted_pool_leaves_no_lease(db):
    take_turns(watcher := Leases())
    take_turns(watcher, watches=set())

    assert not WatcherLease.objects.filter(name__in=WATCHES).exists()


def test_after_a_restart_only_jobs_whose_pods_changed_are_reconciled(sim, gpu):
    quiet, ended, gone, unready = jobs = [sim.submit() for _ in range(4)]
    sim.run()
    assert {sim.state(job) for job in jobs} == {"running"}
    sim.pods(ended)[0]["status"]["phase"] = "Succeeded"
    sim.pods(unready)[0]["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    listed = [pod for job in (quiet, ended, unready) for pod in sim.pods(job)]

    steady = {pod["metadata"]["uid"] for pod in listed if _is_steady(pod)}
    assert unsettled_jobs(gpu.name, steady) == {ended.pk, gone.pk, unready.pk}


async def test_keys_that_are_asked_for_together_share_a_query_and_its_failure():
    queries = []

    async def query(keys):
        queries.append(keys)
        return {key: 1 / key for key in keys if key != 3}

    ask = BatchedQuery(query)
    assert await asyncio.gather(*map(ask, (1, 2, 3))) == [1, 0.5, None]
    failures = await asyncio.gather(*map(ask, (0, 1)), return_exceptions=True)
    assert [type(each) for each in failures] == [ZeroDivisionError] * 2
    assert queries == [[1, 2, 3], [0, 1]]
