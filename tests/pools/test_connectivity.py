from django.utils import timezone

from pools.connectivity.report import ConnectivityReport, store
from pools.tasks import probe_federation
from tests.pools.factories import DEAD_SERVER, make_pool


def test_a_probe_that_cannot_start_says_why(db):
    federation = make_pool().federations.create(name="f")
    report = ConnectivityReport(id="1", started_at=timezone.now(), network="pod", pools=["gpu"])
    store(federation, report)
    probe_federation(federation.pk, report.id)
    federation.refresh_from_db()
    done = ConnectivityReport.of(federation)
    assert (done.state, [link.result for link in done.links]) == ("failed", ["untested"])
    assert DEAD_SERVER in done.problems["gpu"]
