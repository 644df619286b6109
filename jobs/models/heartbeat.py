from django.db import models


class Heartbeat(models.Model):
    """When the watcher, or a worker, last showed that it is alive."""

    name = models.CharField(primary_key=True, max_length=20)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
