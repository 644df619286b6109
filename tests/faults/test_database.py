"""A console's pools of connections to PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from tests.harness.console import Console
from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import Run, task

pytestmark = pytest.mark.cluster  # For root.

CONNECTIONS = 10


@pytest.fixture(scope="module")
def console(tmp_path_factory, postgres):
    variables = {"DATABASE_URL": postgres.url, "TRAINSHED_DATABASE_CONNECTIONS": str(CONNECTIONS)}
    with closing(Console(tmp_path_factory.mktemp("console"), variables)) as console:
        yield console.start()


def test_a_started_console_lets_another_prepare_the_database(console, postgres):
    assert postgres.rows("SELECT pid FROM pg_locks WHERE locktype = 'advisory'") == []


def test_the_first_request_after_a_restart_succeeds_though_every_connection_is_dead(console, postgres):
    with ThreadPoolExecutor(CONNECTIONS) as threads, psycopg.connect(postgres.url) as blocker:
        blocker.execute("LOCK TABLE accounts_token")
        for _ in range(CONNECTIONS):
            threads.submit(console.api.get, "me/")
        eventually(lambda: len(postgres.rows("SELECT pid FROM pg_locks WHERE NOT granted")) == CONNECTIONS)
    postgres.stop("fast")
    postgres.start()

    assert console.api.get("me/").status_code == 200


def test_followers_of_a_log_hold_no_connection_and_no_stop_back(console):
    run = Run(console, task("local", "sleep 600"))
    run.wait("running")
    with ThreadPoolExecutor(2 * CONNECTIONS) as threads:
        path = f"jobs/{run.id}/logs/?wait=60"
        followers = [threads.submit(console.api.get, path) for _ in range(2 * CONNECTIONS)]
        web = console.part("web")
        eventually(lambda: web.num_threads() > 2 * CONNECTIONS)
        assert console.api.get("me/").status_code == 200
        assert not any(follower.done() for follower in followers)
        earlier = len(console.output)
        assert console.stop() == 0

    assert "ERROR" not in console.output[earlier:]
