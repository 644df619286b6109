from typing import Any

from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from pools.models.names import name_field, unique_name
from pools.models.pool import Pool
from pools.sizes import Size


class Flavor(models.Model):
    """A named instance size, in the units of `Size`."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="flavors")
    name = name_field()
    cpu = models.PositiveIntegerField(_("CPU"), default=0)
    memory = models.PositiveBigIntegerField(_("memory"), default=0)
    accelerators = models.PositiveIntegerField(_("cards"), default=0)
    storage = models.PositiveBigIntegerField(_("ephemeral storage"), default=0)
    is_default = models.BooleanField(_("the pool's default"), default=False)

    class Meta:
        ordering = ["accelerators", "cpu", "memory", "name"]
        constraints = [unique_name("flavor", "pool")]

    def __str__(self) -> str:
        return self.name

    @transaction.atomic
    def save(self, *args: Any, **kwargs: Any) -> None:
        if self.is_default:
            self.pool.flavors.update(is_default=False)
        super().save(*args, **kwargs)

    @property
    def size(self) -> Size:
        return Size(self.cpu, self.memory, self.accelerators, self.storage)
