from django.db import models


class Installation(models.Model):
    """One row. Its identifier marks this console's objects in clusters that other consoles use too."""

    identifier = models.CharField(max_length=16)

    def __str__(self) -> str:
        return self.identifier


class FencingToken(models.Model):
    """A value that this database has written, or is about to write, in a namespace: see pools.fencing."""

    value = models.CharField(primary_key=True, max_length=32)

    def __str__(self) -> str:
        return self.value
