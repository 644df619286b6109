import pytest

from tests.jobs.lifecycle.runs import Run, task

ECC = "python3 -c \"raise RuntimeError('CUDA error: uncorrectable ECC error encountered')\""
SUBSCRIBE = """
from accounts.models import User
from jobs.models import Channel
channel = Channel.objects.create(name="room")
for occasion in ("failed", "hung"):
    User.objects.get().subscriptions.create(channel=channel, occasion=occasion)
"""


@pytest.mark.database
def test_a_releases_faults_begin_the_history_and_its_subscribers_hear_of_more(old):
    faulty = Run(old, task("local", ECC))
    Run(old, task("local", "exit 1")).released()
    faulty.released()
    old.shell(SUBSCRIBE)
    old.stop()

    old.upgrade()
    [node] = old.api.get("pools/local/node-health/").json()["nodes"]
    [fault] = node["faults"]
    assert (fault["job"], fault["source"], node["closed"]) == (faulty.id, "job", False)
    assert "hardware fault" in fault["reason"]
    occasions = (
        "from jobs.models import Subscription as S; print(*sorted(s.occasion for s in S.objects.all()))"
    )
    assert old.shell(occasions) == "failed hung idle node preempted\n"
