"""Faults of the libraries that the settings work around."""

import asyncio
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from channels_redis.pubsub import RedisPubSubChannelLayer
from django.db import connection, transaction

from accounts.models import Workspace
from core.broadcasts import Sender
from portal import paths
from portal import settings as real_settings
from portal.health import redis_answers
from portal.launcher.private_redis import redis_command


@pytest.fixture
def layer(settings, tmp_path, eventually):
    socket = paths.redis_socket(tmp_path)
    settings.REDIS_URL = f"unix://{socket}"
    [host] = real_settings.CHANNEL_LAYERS["default"]["CONFIG"]["hosts"]
    with subprocess.Popen(redis_command(socket, tmp_path / "log")) as server:
        eventually(redis_answers)
        yield RedisPubSubChannelLayer(hosts=[host | {"address": settings.REDIS_URL}])
        server.kill()


@pytest.mark.system
async def test_a_socket_idle_for_12_seconds_still_gets_its_message(layer):
    channel = await layer.new_channel()
    await layer.group_add("job.1", channel)
    receiving = asyncio.create_task(layer.receive(channel))
    await asyncio.sleep(12)
    await layer.group_send("job.1", {"type": "changed"})
    assert await asyncio.wait_for(receiving, 60) == {"type": "changed"}
    await layer.flush()


@pytest.mark.django_db(transaction=True)
def test_transactions_that_read_then_write_wait_for_each_other():
    def add(name):
        with transaction.atomic():
            Workspace.objects.count()
            time.sleep(0.01)
            Workspace.objects.create(name=name)
        connection.close()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add, "abcdefgh"))
    assert Workspace.objects.count() == 8


def test_processes_that_start_together_agree_on_one_secret(tmp_path):
    def generate():
        time.sleep(0.01)
        return str(time.monotonic_ns())

    with ThreadPoolExecutor(8) as threads:
        secrets = set(threads.map(lambda _: paths.kept_secret(tmp_path / "key", generate), range(8)))
    assert secrets == {(tmp_path / "key").read_text()}


def test_a_broadcast_from_the_senders_thread_reaches_the_layers_group(layer, settings):
    """The sender names the group's channel itself, and must do so as the layer does."""
    settings.CHANNEL_LAYERS = real_settings.CHANNEL_LAYERS

    async def receive():
        await layer.group_add("job.1", channel := await layer.new_channel())
        sender = Sender()
        receiving = asyncio.create_task(layer.receive(channel))
        while not receiving.done():
            sender.add("job.1", "changed")
            await asyncio.sleep(0.05)
        await layer.flush()
        return receiving.result()

    assert asyncio.run(receive()) == {"type": "changed"}
