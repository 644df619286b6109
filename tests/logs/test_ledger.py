from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.logs.collector.ledger import Key, record_drained


def test_drained_logs_are_recorded_in_the_reconcilers_lock_order(db):
    with CaptureQueriesContext(connection) as queries:
        record_drained({Key("abcdefghij", 1, rank=0): 1})
    written = [each["sql"].split('"')[1] for each in queries if each["sql"].startswith("UPDATE")]
    assert written == ["jobs_job", "jobs_instance"]
