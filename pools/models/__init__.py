from pools.models.allocation import Allocation
from pools.models.cluster import Cluster, Node
from pools.models.federation import Federation
from pools.models.flavor import Flavor
from pools.models.grant import Grant
from pools.models.installation import FencingToken, Installation
from pools.models.namespace import Namespace
from pools.models.pool import Pool
from pools.models.profile import Profile
from pools.models.quarantine import Quarantine
from pools.models.storage import Storage
