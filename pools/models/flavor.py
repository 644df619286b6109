from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from pools.models.names import Named, unique_name
from pools.models.pool import Pool
from pools.sizes import Size
from pools.validators import MAX_CARDS


class Flavor(Named):
    """A named instance size, in the units of `Size`."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="flavors")
    cpu = models.PositiveIntegerField(_("CPU"), default=0)
    memory = models.PositiveBigIntegerField(_("memory"), default=0)
    accelerators = models.PositiveIntegerField(_("accelerators"), default=0)
    storage = models.PositiveBigIntegerField(_("ephemeral storage"), default=0)
    is_default = models.BooleanField(_("the pool's default"), default=False)
    price = models.DecimalField(
        _("price per instance-hour"),
        max_digits=10,
        decimal_places=4,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
    )

    class Meta:
        ordering = ["accelerators", "cpu", "memory", "name"]
        constraints = [unique_name("flavor", "pool")]

    @transaction.atomic
    def save(self, *args: Any, **kwargs: Any) -> None:
        if self.is_default:
            self.pool.flavors.exclude(pk=self.pk).update(is_default=False)
        super().save(*args, **kwargs)

    def clean(self) -> None:
        self.clean_each(accelerators=self._check_cards)
        if self.size == Size():
            raise ValidationError(_("A flavor needs some CPU, memory or accelerators."))

    def _check_cards(self, cards: int | None) -> None:
        if not cards:
            return
        MaxValueValidator(MAX_CARDS)(cards)
        profile = self.pool.profile.settings
        legal = sorted({*profile.card_counts, *profile.distributed_card_counts})
        if not profile.accelerator:
            raise ValidationError(_("This pool's profile has no accelerator."))
        if profile.card_counts and cards not in legal:
            message = _("An instance on this hardware can have these numbers of %(unit)ss: %(counts)s.")
            raise ValidationError(message % {"unit": profile.unit, "counts": ", ".join(map(str, legal))})

    @property
    def size(self) -> Size:
        return Size(self.cpu, self.memory, self.accelerators, self.storage)
