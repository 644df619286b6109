from importlib import import_module

from django.apps import AppConfig


class PortalConfig(AppConfig):
    name = "portal"

    def ready(self) -> None:
        # Not in the package's __init__, so that the command line starts without Celery.
        import_module("portal.celery")
