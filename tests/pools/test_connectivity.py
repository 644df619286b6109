from django.utils import timezone, translation

from pools.connectivity.report import Report, store
from pools.tasks import probe_federation
from tests.pools.factories import DEAD_SERVER, make_pool


def test_a_probe_that_cannot_start_says_why_in_the_language_of_whoever_asked(db):
    federation = make_pool().federations.create(name="f")
    report = Report(id="1", started_at=timezone.now(), network="pod", pools=["gpu"], language="zh-hans")
    store(federation, report)
    with translation.override("en"):
        probe_federation(federation.pk, report.id)
    federation.refresh_from_db()
    done = Report.of(federation)
    assert (done.state, [link.result for link in done.links]) == ("failed", ["untested"])
    assert DEAD_SERVER in done.problems["gpu"]
    assert not done.problems["gpu"].isascii()
