from django.apps import AppConfig
from django.db.models.signals import post_migrate


class PoolsConfig(AppConfig):
    name = "pools"

    def ready(self) -> None:
        from pools import receivers  # noqa: F401
        from pools.profiles import built_in

        post_migrate.connect(built_in.install, sender=self)
