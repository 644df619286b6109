import time
from unittest.mock import Mock

import pytest
from asgiref.sync import async_to_sync

from jobs.logs.redraws import ERASE_LINE
from jobs.logs.store import Source
from jobs.models import Attempt
from jobs.planning.plan import new_job_id
from jobs.watcher import running
from tests.harness.simulation import task
from tests.jobs.logs.helpers import open_log


@pytest.mark.parametrize(("quiet_for", "is_read"), [(1, False), (86_400, True)])
def test_a_log_is_read_only_if_the_collector_has_seen_no_recent_line(monkeypatch, quiet_for, is_read):
    watch = running.RunningWatch(Mock(), lambda _log: time.time() - quiet_for)
    watch._schedules[1] = running.Schedule(Attempt(job_id="a", number=1), 0, None)
    monkeypatch.setattr(watch, "_update", Mock())
    monkeypatch.setattr(running, "_find_quiet", find_quiet := Mock(return_value=[]))
    monkeypatch.setattr("channels.db.close_old_connections", Mock())

    async_to_sync(watch.look)()

    assert find_quiet.called == is_read


def test_only_a_job_with_peers_and_not_too_many_is_sampled_for_stragglers(sim, gpu, monkeypatch):
    monkeypatch.setattr(running, "MOST_SAMPLED_INSTANCES", 2)
    jobs = [sim.submit(task(cards=1, instances=count)) for count in (1, 2, 3)]
    sim.run()
    watch = running.RunningWatch(lambda _job_id: True, Mock())

    watch._update()

    is_sampled = {each.attempt.job_id: bool(each.straggler_at) for each in watch._schedules.values()}
    assert [is_sampled[job.pk] for job in jobs] == [False, True, False]


async def test_neither_the_wrappers_lines_nor_a_displays_count_as_printing():
    async with open_log(new_job_id()) as log:
        log.append(0, Source.PROGRAM, [b"step 1\n"], [1])
        log.append(0, Source.TRAINSHED, [b"[trainshed] A note.\n"], [2])
        assert log.printed_at == 1
        log.append(0, Source.PROGRAM, [ERASE_LINE + b"Epoch 1\n"], [3])
        log.append(0, Source.PROGRAM, [b"the frame's second line\n"], [4])
        assert log.printed_at == 0
