from collections.abc import Collection

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def away_from(nodes: Collection[str]) -> dict:
    """The part of a pod's affinity that keeps it off these nodes."""
    # A field selector takes one value, and unlike the hostname label it is always the node's name.
    fields = [{"key": "metadata.name", "operator": "NotIn", "values": [name]} for name in sorted(nodes)]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": fields}]}}} if nodes else {}
