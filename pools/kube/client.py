import asyncio
import builtins
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import urllib3
from kubernetes.client.exceptions import ApiException

from pools.kube import errors, paths
from pools.kube.async_client import AsyncKubeClient
from pools.kube.backoff import Backoff
from pools.kube.credentials import Credentials, Session
from pools.kube.paging import Pager
from pools.kube.paths import Selector

if TYPE_CHECKING:
    from pools.models import Pool

JSON = "application/json"
METADATA = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"


class KubeClient:
    """Blocking calls in a namespace, by default the pool's. Cheap to make, and safe to share between threads.

    Every method raises `Unreachable` or `Refused`, and waits at most `timeout` seconds for an answer. After
    a 429 it asks again when the server says, for as long, and then raises `Throttled`.
    """

    def __init__(self, pool: "Pool", timeout: float = 15, *, namespace: str = "") -> None:
        self.pool = pool
        self.namespace = namespace or pool.namespace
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
        metadata_only: bool = False,
    ) -> builtins.list[dict]:
        path = paths.resource(api_version, kind, None if all_namespaces else self.namespace)
        pager = Pager(path, paths.selectors(labels, fields), _only_metadata if metadata_only else None)
        while pager.path:
            try:
                pager.add(self.request("GET", pager.path, None, METADATA if metadata_only else JSON))
            except errors.Refused as refusal:
                pager.recover(refusal)
        return pager.items

    def create(self, manifest: dict, dry_run: bool = False) -> dict:
        """Create an object. One that exists already is `Refused` with status 409."""
        path = paths.resource(manifest["apiVersion"], manifest["kind"], self.namespace)
        path = paths.with_query(path, fieldValidation="Strict", dryRun="All" if dry_run else None)
        return self.request("POST", path, manifest)

    def patch(self, api_version: str, kind: str, name: str, changes: dict) -> dict:
        """Apply a JSON merge patch."""
        path = paths.resource(api_version, kind, self.namespace, name)
        return self.request("PATCH", path, changes, "application/merge-patch+json")

    def remove_finalizer(self, pod: str, finalizer: str) -> None:
        """Leave others' finalizers as they are, which a merge patch cannot."""
        changes = {"metadata": {"$deleteFromPrimitiveList/finalizers": [finalizer]}}
        path = paths.resource("v1", "Pod", self.namespace, pod)
        self._unless_missing("PATCH", path, changes, "application/strategic-merge-patch+json")

    def delete(self, api_version: str, kind: str, name: str, grace_seconds: int | None = None) -> bool:
        """Delete an object, and return whether there was one."""
        path = paths.resource(api_version, kind, self.namespace, name)
        return self._unless_missing("DELETE", path, _delete_options(grace_seconds)) is not None

    def delete_all(
        self, api_version: str, kind: str, labels: Selector, grace_seconds: int | None = None
    ) -> None:
        """Delete the objects with these labels. A kind that the cluster does not have counts as deleted."""
        if not labels:
            raise ValueError("Deleting by label needs a label.")
        path = paths.resource(api_version, kind, self.namespace)
        path = paths.with_query(path, **paths.selectors(labels, None))
        self._unless_missing("DELETE", path, _delete_options(grace_seconds))

    def run(
        self, pod: str, container: str, argv: Sequence[str], stdin: bytes = b"", timeout: float | None = None
    ) -> tuple[int, str]:
        """Run a short command in a container: its exit code and its output."""

        async def run() -> tuple[int, str]:
            # Exec takes its connection over, so it gets a client of its own.
            async with AsyncKubeClient(
                self.pool, timeout or self.timeout, namespace=self.namespace
            ) as cluster:
                return await cluster.run(pod, container, argv, stdin)

        return asyncio.run(run())

    def session(self) -> Session:
        return Credentials.of(self.pool).session(self.timeout)

    def request(self, method: str, path: str, body: Any = None, content_type: str = JSON) -> dict:
        backoff = Backoff(self.timeout)
        while True:
            try:
                return self._send(method, paths.with_timeout(path, self.timeout), body, content_type)
            except errors.Throttled as error:
                time.sleep(backoff.pause_after(error))

    def _send(self, method: str, path: str, body: Any, content_type: str) -> dict:
        session = self.session()
        try:
            response = session.client.request(
                method,
                session.host + path,
                headers=session.headers
                | {"Accept" if content_type == METADATA else "Content-Type": content_type},
                body=body,
                _request_timeout=self.timeout,
            )
            content = response.read()
        except (urllib3.exceptions.HTTPError, ApiException, OSError) as error:
            raise errors.from_transport(error, session.host) from error
        if response.status >= 300:
            raise errors.from_response(response.status, content, response.headers.get("Retry-After", ""))
        return errors.decode(content)

    def _unless_missing(
        self, method: str, path: str, body: Any = None, content_type: str = JSON
    ) -> dict | None:
        try:
            return self.request(method, path, body, content_type)
        except errors.Refused as refusal:
            if refusal.status == 404:
                return None
            raise


def _only_metadata(item: dict) -> dict:
    item["metadata"].pop("managedFields", None)
    return {"metadata": item["metadata"]}


def _delete_options(grace_seconds: int | None) -> dict:
    return {"propagationPolicy": "Background", "gracePeriodSeconds": grace_seconds}
