"""A job may change between any two queries of a page, which shows it as before or as after, never a mix."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count, permutations

import pytest
from django.db import DatabaseError, connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.models import Workspace
from core.database import read_snapshot
from jobs.models import Attempt, Instance, Job
from pools.models import Allocation, Pool
from tests.factories import make_admin, make_workspace
from tests.portal.access import world
from tests.portal.access.world import JOB_ID, NAME

pytestmark = pytest.mark.django_db(transaction=True)

LIVE = [
    "/",
    "/jobs/",
    f"/jobs/{JOB_ID}/",
    f"/jobs/{JOB_ID}/status/",
    f"/jobs/{JOB_ID}/progress/",
    f"/api/v1/jobs/{JOB_ID}/",
    "/pools/",
    f"/pools/{NAME}/",
    f"/pools/{NAME}/holders/",
    f"/federations/{NAME}/",
]


def from_another_connection(change, *arguments):
    def run():
        try:
            change(*arguments)
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as thread:
        thread.submit(run).result()


@transaction.atomic
def move_job(state):
    ended = timezone.now() - timedelta(hours=1) if state == "failed" else None
    for model in (Job, Attempt, Instance):
        model.objects.update(state=state, finished_at=ended)
    Allocation.objects.update(released_at=ended)


def moving_before_query(number, state):
    numbers = count()

    def wrapper(execute, *query):
        if next(numbers) == number:
            from_another_connection(move_job, state)
        return execute(*query)

    return connection.execute_wrapper(wrapper)


@pytest.mark.parametrize("url", LIVE)
def test_a_job_that_changes_during_a_request_is_shown_in_one_state(client, time_machine, url):
    time_machine.move_to(timezone.now(), tick=False)
    world.build("127.0.0.1:1")
    admin = make_admin()
    Job.objects.update(owner=admin)
    Instance.objects.update(reason_code="node_lost", reason_args={"instance": "a", "node": "n1"})
    Pool.objects.update(declared_nodes=1, declared_size={"cpu": 8000, "memory": 2**30, "accelerators": 8})
    Allocation.objects.update(demand={"groups": [{"requests": {"nvidia.com/gpu": 1}, "count": 1}]})
    client.force_login(admin)

    def shown():
        page = client.get(url, headers={"HX-Request": "true"})
        assert page.status_code == 200
        return re.sub(r"\b\w{64}\b", "a CSRF token", page.text)

    whole, most_queries = {}, 0
    for state in ("running", "failed"):
        move_job(state)
        with CaptureQueriesContext(connection) as queries:
            whole[state] = shown()
        most_queries = max(most_queries, len(queries))
    assert whole["running"] != whole["failed"]

    for before, after in permutations(whole):
        for number in range(most_queries):
            move_job(before)
            with moving_before_query(number, after):
                assert shown() in whole.values(), f"{before} to {after} before query {number}"


def test_writing_is_refused_inside_and_works_again_afterwards():
    with pytest.raises(DatabaseError, match=r"read-?only"), read_snapshot():
        make_workspace("inside")
    make_workspace("afterwards")
    assert Workspace.objects.filter(name__in=["inside", "afterwards"]).get().name == "afterwards"
