from pools.models.federation import Federation
from pools.models.flavor import Flavor
from pools.models.installation import Installation
from pools.models.pool import Pool
from pools.models.profile import Profile
from pools.models.storage import Storage
from pools.models.use import Allocation, Grant, NodeView

__all__ = [
    "Allocation",
    "Federation",
    "Flavor",
    "Grant",
    "Installation",
    "NodeView",
    "Pool",
    "Profile",
    "Storage",
]
