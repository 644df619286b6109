from typing import Any

from django.core.management.base import BaseCommand, CommandError

from jobs.lifecycle import orphans
from pools.kube import ClusterError
from pools.models import Pool
from pools.models.pool import DriverName


class Command(BaseCommand):
    help = "Before removing the console: let its jobs' pods be deleted without it. The jobs go on."

    def handle(self, *args: Any, **options: Any) -> None:
        failed = []
        for pool in Pool.objects.filter(driver=DriverName.KUBERNETES, superseded=False):
            try:
                self.stdout.write(f"{pool}: {orphans.remove_finalizers(pool)} pods")
            except ClusterError as error:
                failed.append(f"{pool}: {error.message}")
        if failed:
            raise CommandError("\n".join(failed))
