from django.dispatch import Signal

# Sent after an admin's change is committed, since a waiting job may now fit.
capacity_changed = Signal()

# The hint group of pages that show several pools; each pool has a group of its own too.
POOLS_GROUP = "pools"
