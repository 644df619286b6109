"""Reads Kubernetes events, which tell some things that no object's status does."""

from datetime import datetime
from http import HTTPStatus

from pools.kube import KubeClient, Refused


def event_time(event: dict) -> datetime:
    """Return when an event last happened."""
    at = (
        (event.get("series") or {}).get("lastObservedTime")
        or event.get("lastTimestamp")
        or event.get("eventTime")
    )
    return datetime.fromisoformat(at or event["metadata"]["creationTimestamp"])


def latest_events(cluster: KubeClient, fields: dict[str, str]) -> dict[str, dict]:
    """Return each object's latest event with these fields, by its UID, or none without the right."""
    try:
        events = cluster.list("v1", "Event", fields=fields)
    except Refused as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return {}
    return {each["involvedObject"].get("uid"): each for each in sorted(events, key=event_time)}


def latest_event(cluster: KubeClient, subject: dict, **fields: str) -> dict:
    uid = subject["metadata"]["uid"]
    return latest_events(cluster, {"involvedObject.uid": uid, **fields}).get(uid, {})
