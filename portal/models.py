from datetime import timedelta

from django.db import models
from django.db.models.functions import Now


class Lease(models.Model):
    """A role that one process holds at a time. Only the database's clock counts."""

    name = models.CharField(max_length=32, primary_key=True)
    holder = models.CharField(max_length=300)
    expires_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return f"{self.name}: {self.holder}"

    @classmethod
    def take(cls, name: str, holder: str, seconds: float) -> bool:
        """Takes a free lease, or renews one's own."""
        cls.objects.get_or_create(name=name)
        available = models.Q(holder__in=("", holder)) | models.Q(expires_at__lt=Now())
        until = Now() + timedelta(seconds=seconds)
        return bool(cls.objects.filter(available, name=name).update(holder=holder, expires_at=until))

    @classmethod
    def release(cls, name: str, holder: str) -> None:
        cls.objects.filter(name=name, holder=holder).update(holder="")
