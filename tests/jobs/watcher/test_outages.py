from unittest.mock import AsyncMock, Mock

from jobs.submission import actions
from jobs.watcher import outages
from pools.models import Pool
from tests.harness.simulation import task


def test_jobs_that_wait_for_something_hear_first_and_only_those_that_heard_hear_of_the_end(sim, gpu):
    heard, spared, stopped = (sim.submit(task(cards=1)) for _ in range(3))
    sim.run()
    Pool.objects.update(reachable=False)
    actions.stop(sim.user, stopped)
    actions.enqueue(heard.pk)
    sim.run()

    first, *others = outages.jobs_to_tell("gpu", is_back=False)
    assert (first, set(others)) == (stopped.pk, {heard.pk, spared.pk})
    assert outages.jobs_to_tell("gpu", is_back=True) == [stopped.pk, heard.pk]


async def test_an_outage_is_told_in_batches_until_the_pool_is_back(monkeypatch):
    job_ids, told = [str(number) for number in range(1000)], []
    monkeypatch.setattr(outages, "in_bulk", AsyncMock(side_effect=[job_ids, ["7"]]))
    monkeypatch.setattr(outages, "PAUSE_SECONDS", 0)
    news = outages.OutageNews("gpu", Mock(enqueue=told.append))

    await news.announce(is_back=False)
    await news.step()
    await news.step()
    await news.announce(is_back=True)
    await news.step()

    assert told == [*job_ids[: 2 * outages.AT_A_TIME], "7"]
