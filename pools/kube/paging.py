from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from pools.kube import paths
from pools.kube.errors import Refused

PAGE_SIZE = 500


class Pager:
    """Collects a list page by page. The client reads `path` and calls `add`, until `path` is None."""

    def __init__(self, path: str, query: dict, reduce: Callable[[dict], Any] | None = None) -> None:
        self._reduce = reduce
        self._path, self._query = path, query
        self.path: str | None = paths.with_query(path, **query, limit=PAGE_SIZE)
        self.items: list[Any] = []
        self.version = ""
        self._token = ""

    def add(self, page: dict) -> None:
        metadata = page.get("metadata", {})
        items = page.get("items") or []
        self.items += map(self._reduce, items) if self._reduce else items
        self.version, self._token = metadata.get("resourceVersion", ""), metadata.get("continue", "")
        following = self._query | {"limit": PAGE_SIZE, "continue": self._token}
        self.path = paths.with_query(self._path, **following) if self._token else None

    def recover(self, refusal: Refused) -> None:
        """Start again if the continue token has expired, and raise any other refusal.

        The new list is asked for in one piece, as client-go does: its pages could expire too.
        """
        if refusal.status != HTTPStatus.GONE or not self._token:
            raise refusal
        self.path, self.items, self._token = paths.with_query(self._path, **self._query), [], ""
