import asyncio
import threading

import pytest

from jobs.models import health
from jobs.watcher import disk
from jobs.watcher.collector import lag


@pytest.fixture
def beats(monkeypatch):
    monkeypatch.setattr(lag, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(health, "beat", (beats := []).append)
    return beats


async def run_until(condition, streams_wait):
    reporting = asyncio.create_task(lag.report_lag(streams_wait))
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)
    reporting.cancel()


async def test_streams_that_keep_waiting_for_a_connection_are_reported(beats, monkeypatch):
    monkeypatch.setattr(lag, "BEHIND_SECONDS", 0.05)
    await run_until(lambda: beats, lambda: True)
    assert set(beats) == {health.LOGS_BEHIND}


async def test_a_disk_that_does_not_answer_is_reported(beats, monkeypatch):
    monkeypatch.setattr(lag, "BEHIND_SECONDS", 0.05)
    monkeypatch.setattr(disk, "MOST_THREADS", 1)
    disk.on_disk((answers := threading.Event()).wait)
    try:
        await run_until(lambda: beats, lambda: False)
    finally:
        answers.set()
    assert set(beats) == {health.LOGS_BEHIND}


async def test_a_moments_crowd_is_not_reported(beats):
    looks = [False] * 5 + [True] * 5
    await run_until(lambda: not looks, lambda: bool(looks) and looks.pop())
    assert beats == []
