from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from pools.models.names import Named, unique_name
from pools.models.pool import Pool


class Network(models.TextChoices):
    POD = "pod", _("Routed pod addresses")
    HOST = "host", _("Host network")


class Federation(Named):
    """Pools whose pods can reach each other."""

    description = models.CharField(_("description"), max_length=300, blank=True)
    pools = models.ManyToManyField(Pool, related_name="federations", verbose_name=_("pools"))
    network = models.CharField(_("network"), max_length=8, choices=Network, default=Network.POD)
    # The latest connectivity test; see `pools.connectivity`.
    probe = models.JSONField(default=dict, editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [unique_name("federation")]

    def get_absolute_url(self) -> str:
        return reverse("pools:federation", args=[self.name])

    @property
    def running(self) -> bool:
        return any(pool.reachable for pool in self.pools.all())

    @property
    def pools_down(self) -> list[Pool]:
        return [pool for pool in self.pools.all() if not pool.reachable or pool.superseded]

    @property
    def degraded(self) -> bool:
        """It takes jobs, but not in all of its pools."""
        return self.running and bool(self.pools_down)

    @property
    def state(self) -> str:
        return "running" if self.running else "unavailable"

    @property
    def broadcast_group(self) -> str:
        return f"federation.{self.pk}"
