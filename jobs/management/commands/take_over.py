from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from jobs.lifecycle import orphans
from pools.kube import ClusterError
from pools.models import Pool


class Command(BaseCommand):
    help = "Make this console, a restored backup or a copy, the one that runs a pool."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("pool")
        parser.add_argument(
            "--delete", action="store_true", help="Delete the instances that it does not know."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        pool = Pool.objects.filter(name=options["pool"].strip().lower(), superseded=True).first()
        if pool is None:
            raise CommandError(f"No pool named {options['pool']} waits to be taken over.")
        try:
            if not options["delete"] and (unknown := orphans.unknown_instances(pool)):
                raise CommandError(f"These still run. Let them end, or add --delete: {', '.join(unknown)}")
            orphans.take_over(None, pool)
        except ClusterError as error:
            raise CommandError(error.message) from error
        self.stdout.write(f"This console now runs pool {pool}.")
