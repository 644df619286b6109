import asyncio
import builtins
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import urllib3
from kubernetes.client.exceptions import ApiException

from pools.kube import errors, paths
from pools.kube.async_cluster import AsyncCluster
from pools.kube.credentials import Credentials, Session
from pools.kube.paths import Selector

if TYPE_CHECKING:
    from pools.models import Pool


class Cluster:
    """Blocking calls in a pool's namespace. Cheap to make, and safe to share between threads.

    Every method raises `Unreachable` or `Refused`, and waits at most `timeout` seconds for an answer.
    """

    def __init__(self, pool: "Pool", timeout: float = 15) -> None:
        self.pool = pool
        self.namespace = pool.namespace
        self.timeout = timeout

    def get(self, api_version: str, kind: str, name: str) -> dict | None:
        return self._unless_missing("GET", paths.resource(api_version, kind, self.namespace, name))

    def list(
        self,
        api_version: str,
        kind: str,
        labels: Selector = None,
        fields: Selector = None,
        *,
        all_namespaces: bool = False,
    ) -> builtins.list[dict]:
        path = paths.resource(api_version, kind, None if all_namespaces else self.namespace)
        reply = self.request("GET", paths.with_query(path, **paths.selectors(labels, fields)))
        return reply.get("items") or []

    def create(self, manifest: dict, dry_run: bool = False) -> dict:
        """An object that exists already is `Refused` with status 409."""
        path = paths.resource(manifest["apiVersion"], manifest["kind"], self.namespace)
        path = paths.with_query(path, fieldValidation="Strict", dryRun="All" if dry_run else None)
        return self.request("POST", path, manifest)

    def patch(self, api_version: str, kind: str, name: str, changes: dict) -> dict:
        """Apply a JSON merge patch."""
        return self.request("PATCH", paths.resource(api_version, kind, self.namespace, name), changes)

    def delete(self, api_version: str, kind: str, name: str, grace_seconds: int | None = None) -> bool:
        """Whether there was such an object."""
        path = paths.resource(api_version, kind, self.namespace, name)
        return self._unless_missing("DELETE", path, _delete_options(grace_seconds)) is not None

    def delete_all(
        self, api_version: str, kind: str, labels: Selector, grace_seconds: int | None = None
    ) -> None:
        """A kind that the cluster does not have counts as deleted."""
        if not labels:
            raise ValueError("Deleting by label needs a label.")
        path = paths.resource(api_version, kind, self.namespace)
        path = paths.with_query(path, **paths.selectors(labels, None))
        self._unless_missing("DELETE", path, _delete_options(grace_seconds))

    def run(self, pod: str, container: str, argv: Sequence[str]) -> tuple[int, str]:
        """Run a short command in a container: its exit code and its output."""

        async def run() -> tuple[int, str]:
            # Exec takes its connection over, so it gets a client of its own.
            async with AsyncCluster(self.pool, self.timeout) as cluster:
                return await cluster.run(pod, container, argv)

        return asyncio.run(run())

    def session(self) -> Session:
        return Credentials.of(self.pool).session(self.timeout)

    def request(self, method: str, path: str, body: Any = None) -> dict:
        session = self.session()
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            response = session.client.request(
                method,
                session.host + path,
                headers=session.headers | {"Content-Type": content_type},
                body=body,
                _request_timeout=self.timeout,
            )
            content = response.read()
        except (urllib3.exceptions.HTTPError, ApiException, OSError) as error:
            raise errors.from_transport(error, session.host) from error
        if response.status >= 300:
            raise errors.from_response(response.status, content)
        return errors.decode(content)

    def _unless_missing(self, method: str, path: str, body: Any = None) -> dict | None:
        try:
            return self.request(method, path, body)
        except errors.Refused as refusal:
            if refusal.status == 404:
                return None
            raise


def _delete_options(grace_seconds: int | None) -> dict:
    return {"propagationPolicy": "Background", "gracePeriodSeconds": grace_seconds}
