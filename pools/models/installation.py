from django.db import models


class Installation(models.Model):
    """One row. Its identifier marks this console's objects in clusters that other consoles use too."""

    identifier = models.CharField(max_length=16)

    def __str__(self) -> str:
        return self.identifier
