"""The API server's URLs."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, urlencode

Selector = Mapping[str, str] | str | None

CLUSTER_SCOPED = {
    "Namespace",
    "Node",
    "PriorityClass",
    "Queue",
    "SelfSubjectAccessReview",
    "SelfSubjectReview",
    "WorkloadPriorityClass",
}
IRREGULAR_PLURALS = {
    "NetworkPolicy": "networkpolicies",
    "PriorityClass": "priorityclasses",
    "WorkloadPriorityClass": "workloadpriorityclasses",
}


def resource(api_version: str, kind: str, namespace: str | None, name: str = "") -> str:
    """Return an object's or a kind's path. With no namespace, it is that of the kind in every namespace."""
    path = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
    if namespace and kind not in CLUSTER_SCOPED:
        path += f"/namespaces/{quote(namespace, safe='')}"
    path += "/" + IRREGULAR_PLURALS.get(kind, f"{kind.lower()}s")
    return f"{path}/{quote(name, safe='')}" if name else path


def with_query(path: str, **query: Any) -> str:
    given = {key: value for key, value in query.items() if value}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def with_timeout(path: str, seconds: float) -> str:
    """Tell the server how long we wait.

    An overloaded one then answers 429 after a quarter of that time. Otherwise it would queue the request for
    15 s, and so seem to be down.
    """
    return f"{path}{'&' if '?' in path else '?'}timeout={seconds:g}s"


def selectors(labels: Selector, fields: Selector) -> dict[str, str | None]:
    return {"labelSelector": _selector(labels), "fieldSelector": _selector(fields)}


def command(
    namespace: str, pod: str, container: str, argv: Sequence[str], *, tty: bool, stdin: bool = False
) -> str:
    streams = ["stdin", "stdout", "tty"] if tty else ["stdout", "stderr", *(["stdin"] if stdin else [])]
    path = resource("v1", "Pod", namespace, pod) + "/exec"
    return with_query(path, container=container, command=list(argv), **dict.fromkeys(streams, "true"))


def _selector(selector: Selector) -> str | None:
    if isinstance(selector, Mapping):
        return ",".join(f"{key}={value}" for key, value in selector.items())
    return selector
