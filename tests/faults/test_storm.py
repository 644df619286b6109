"""What is left after fifty jobs have run through a storm of faults.

FAULTS_SEED chooses another storm, and FAULTS_JOBS=1000 makes it a soak.
"""

import os
from collections import Counter
from contextlib import closing, suppress
from random import Random

import psutil
import pytest

from tests.faults.storm import PATIENCE, Storm
from tests.faults.workload import CARD_QUOTA, GPU_POOL, LENDER, SCALE, Journal
from tests.harness.cluster_fixtures import registered_pool
from tests.harness.console import ENDED, Console
from tests.harness.proxy import TcpProxy
from tests.harness.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout((4 + SCALE) * PATIENCE)]

SEED = os.environ.get("FAULTS_SEED", "1")
UNRELEASED = "SELECT job_id, number, state, reason_code FROM jobs_attempt WHERE phase != 'released'"


@pytest.fixture(scope="module")
def console(tmp_path_factory, postgres):
    with closing(Console(tmp_path_factory.mktemp("console"), {"DATABASE_URL": postgres.url})) as console:
        yield console.start()


@pytest.fixture(scope="module")
def survivors(console):
    with console.log_file.open("a") as log:
        processes = {
            part: psutil.Popen([*console.program, "serve", part], env=console.env, stdout=log, stderr=log)
            for part in ("watcher", "worker")
        }
    yield processes
    for process in processes.values():
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def storm(cluster_a, node_disk, console, postgres, survivors):
    console.post("profiles/", {"name": "cards", "settings": {"accelerator": "alibabacloud.com/ppu"}})
    with (
        closing(TcpProxy(*cluster_a.address)) as proxy,
        registered_pool(
            console, cluster_a, kubeconfig=cluster_a.kubeconfig_through(proxy), profile="cards"
        ) as pool,
    ):
        size = {"declared_nodes": 1, "declared_size": {"cpu": "8", "memory": "16Gi", "accelerators": 1}}
        through_proxy = {"kubeconfig": cluster_a.kubeconfig_through(proxy), "profile": "nvidia"}
        console.post("pools/", {"name": GPU_POOL, "min_run_seconds": 0} | size | through_proxy)
        console.post("workspaces/", {"name": LENDER})
        console.post(f"pools/{GPU_POOL}/grants/", {"workspace": LENDER, "card_quota": 1})
        console.api.patch(f"pools/{GPU_POOL}/grants/default/", json={"card_quota": 0}).raise_for_status()
        disk = {"name": "disk", "type": "host", "path": node_disk.host_path}
        console.post(f"pools/{pool}/storage/", disk)
        console.post(f"pools/{GPU_POOL}/storage/", disk | {"workspaces": ["default", LENDER]})
        console.api.patch(f"pools/{pool}/grants/default/", json={"card_quota": CARD_QUOTA}).raise_for_status()
        storm = Storm(Random(SEED), console, pool, postgres, proxy, Journal(node_disk.path), survivors)
        storm.run()
        with suppress(AssertionError):  # The tests say what did not settle.
            eventually(lambda: not postgres.rows(UNRELEASED), PATIENCE)
        yield storm


def rows(storm, order, what, **query):
    path = f"jobs/{storm.job_ids[order.name]}/{what}/"
    return storm.request("GET", path, params=query | {"limit": 500}).json()["results"]


def test_every_fault_struck_while_jobs_ran(storm):
    assert storm.in_flight.keys() == storm.faults.keys()
    assert [fault for fault, strikes in storm.in_flight.items() if not any(strikes)] == []
    for part in ("web server", "worker", "watcher", "Redis server"):
        assert f"The {part} ended with status -9" in storm.console.output
    assert "received fast shutdown" in storm.postgres.log and "automatic recovery" in storm.postgres.log


def test_each_job_exists_once_and_ended_as_it_should(storm):
    assert len(storm.orders) == 50 * SCALE
    assert sorted(storm.postgres.rows("SELECT name, id, state FROM jobs_job")) == sorted(
        (order.name, storm.job_ids[order.name], order.attempt_states[-1]) for order in storm.orders
    )
    for order in storm.orders:
        assert [each["state"] for each in rows(storm, order, "attempts")] == order.attempt_states, order
        results = [each["state"] for each in rows(storm, order, "events") if each["state"] in ENDED]
        assert results == order.attempt_states[-1:], order


def test_each_instance_has_its_own_result(storm):
    for order in storm.orders:
        for attempt, state in enumerate(order.attempt_states, 1):
            instances = rows(storm, order, "instances", attempt=attempt)
            states = [each["state"] for each in instances]
            if state == "failed":
                assert states == ["stopped"] * (order.instances - 1) + ["failed"], (order, instances)
                assert instances[-1]["exit_code"] == order.exit_code, order
            elif instances or order.stop != "at once":
                assert states == [state] * order.instances, (order, instances)


def test_no_program_ran_twice_or_beside_an_earlier_attempt(storm):
    starts = Counter(entry[1:4] for entry in storm.journal.entries() if entry.event == "start")
    possible, needed = set(), set()
    for order in storm.orders:
        for attempt, state in enumerate(order.attempt_states, 1):
            ranks = [(order.name, attempt, rank) for rank in range(order.instances)]
            possible.update(ranks)
            needed.update({"succeeded": ranks, "failed": ranks[-1:], "stopped": []}[state])

    assert needed <= starts.keys() <= possible
    assert [instance for instance, count in starts.items() if count > 1] == []
    for running in storm.journal.moments():
        assert len({instance[:2] for instance in running}) == len({instance[0] for instance in running})


def test_no_job_began_before_the_one_that_it_follows_had_ended(storm):
    entries = list(enumerate(storm.journal.entries()))
    first, last = {entry.job: at for at, entry in reversed(entries)}, {entry.job: at for at, entry in entries}

    assert [each.name for each in storm.orders if each.after and first[each.name] < last[each.after]] == []


@pytest.mark.skipif(SCALE < 10, reason="needs FAULTS_JOBS=500 or more")
def test_memory_is_flat_once_every_part_has_been_used(storm):
    print(dict(storm.memory))
    for megabytes in storm.memory.values():
        assert megabytes[-1] < 1.1 * megabytes[len(megabytes) // 3]


def test_jobs_queued_for_the_quota(storm):
    with_cards = {order.name for order in storm.orders if order.cards}
    held = [sum(job in with_cards for job, *_ in running) for running in storm.journal.moments()]

    assert max(held) == CARD_QUOTA


def test_each_log_is_what_its_program_printed(storm):
    """No note excuses a gap here: logs this short are never rotated."""
    printed = {entry[1:4]: entry.lines for entry in storm.journal.entries() if entry.event == "end"}
    for order in storm.orders:
        for attempt in range(1, len(order.attempt_states) + 1):
            for rank in range(order.instances):
                count = printed.get((order.name, attempt, rank), 0)
                log = storm.console.final_logs(storm.job_ids[order.name], attempt=attempt, rank=rank)
                assert log == "".join(f"{rank}:{n + 1}\n" for n in range(count)), (order, attempt, rank)


def test_nothing_is_left_or_held(storm, cluster_a):
    assert storm.postgres.rows(UNRELEASED) == []
    assert storm.postgres.rows("SELECT attempt_id FROM pools_allocation WHERE released_at IS NULL") == []
    assert storm.journal.running() == set()
    assert cluster_a.leftovers() == []


def test_the_database_met_no_deadlock(storm):
    assert "deadlock detected" not in storm.postgres.log
