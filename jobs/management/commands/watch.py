import asyncio
import signal
from contextlib import suppress
from typing import Any

import uvloop
from django.core.management.base import BaseCommand

from accounts.hints import start_sender
from jobs.watcher.main import Watcher


class Command(BaseCommand):
    help = "Follow every pool's instances, events and logs. Run exactly one."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        start_sender()
        uvloop.run(watch())  # asyncio's own loop fills a buffer of 256 KiB for each TLS connection.


async def watch() -> None:
    running = asyncio.create_task(Watcher().run())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    with suppress(asyncio.CancelledError):
        await running
