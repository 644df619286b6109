"""Hints for the live parts of the pools' pages. A user hears only of pools that they may see."""

from django.db.models import QuerySet

from accounts.access import is_site_admin
from accounts.sockets import HintSocket
from pools import access
from pools.models import Federation, Pool
from pools.signals import POOLS_GROUP


class PoolsSocket(HintSocket):
    interval = 1

    async def allowed(self) -> bool:
        return is_site_admin(self.user) or await access.visible_pools(self.user).aexists()

    def hint_groups(self) -> list[str]:
        if is_site_admin(self.user):
            return [POOLS_GROUP]
        return [pool.hint_group for pool in access.visible_pools(self.user)]


class PoolSocket(HintSocket):
    async def allowed(self) -> bool:
        return await self._named().aexists()

    def hint_groups(self) -> list[str]:
        return [pool.hint_group for pool in self._named()]

    def _named(self) -> QuerySet[Pool]:
        return access.visible_pools(self.user).filter(name=self.route["pool"])


class FederationSocket(HintSocket):
    async def allowed(self) -> bool:
        return await self._named().aexists()

    def hint_groups(self) -> list[str]:
        pools = access.visible_pools(self.user).filter(federations__in=self._named())
        return [each.hint_group for each in self._named()] + [pool.hint_group for pool in pools]

    def _named(self) -> QuerySet[Federation]:
        return access.visible_federations(self.user).filter(name=self.route["federation"])
