from collections.abc import Collection

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def away_from(nodes: Collection[str]) -> dict:
    """Return the part of a pod's affinity that keeps it off these nodes."""
    # A field selector takes one value, and unlike the hostname label it is always the node's name.
    fields = [{"key": "metadata.name", "operator": "NotIn", "values": [name]} for name in sorted(nodes)]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": fields}]}}} if nodes else {}


def preferring(nodes: Collection[str]) -> dict:
    """Return the part of a pod's node affinity that outweighs Kubernetes' liking for the emptiest node."""
    fields = ({"key": "metadata.name", "operator": "In", "values": [name]} for name in sorted(nodes))
    return {PREFERRED: [{"weight": 100, "preference": {"matchFields": [field]}} for field in fields]}


def only_on(node: str) -> dict:
    field = {"key": "metadata.name", "operator": "In", "values": [node]}
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [field]}]}}}
