"""Change notices for the live parts of the pools' pages. A user hears only of pools that they may see."""

from django.db.models import QuerySet

from accounts.access import is_site_admin
from accounts.web.sockets import ChangeSocket
from pools import access
from pools.models import Federation, Pool
from pools.signals import POOLS_GROUP


class PoolsSocket(ChangeSocket):
    interval = 1

    async def allowed(self) -> bool:
        return is_site_admin(self.user) or await access.visible_pools(self.user).aexists()

    def broadcast_groups(self) -> list[str]:
        if is_site_admin(self.user):
            return [POOLS_GROUP]
        return [pool.broadcast_group for pool in access.visible_pools(self.user)]


class PoolSocket(ChangeSocket):
    async def allowed(self) -> bool:
        return await self._named().aexists()

    def broadcast_groups(self) -> list[str]:
        return [pool.broadcast_group for pool in self._named()]

    def _named(self) -> QuerySet[Pool]:
        return access.visible_pools(self.user).filter(name=self.route["pool"])


class FederationSocket(ChangeSocket):
    async def allowed(self) -> bool:
        return await self._named().aexists()

    def broadcast_groups(self) -> list[str]:
        pools = access.visible_pools(self.user).filter(federations__in=self._named())
        return [each.broadcast_group for each in self._named()] + [pool.broadcast_group for pool in pools]

    def _named(self) -> QuerySet[Federation]:
        return access.visible_federations(self.user).filter(name=self.route["federation"])
