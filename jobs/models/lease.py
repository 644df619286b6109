"""The one way in which a process shows that it is alive: a lease on a row, by the database's clock."""

import socket
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from uuid import uuid4

from django.db import models
from django.db.models import Q, QuerySet
from django.db.models.functions import Now


class Leased(models.Model):
    lease_holder = models.CharField(max_length=300, blank=True)
    lease_until = models.DateTimeField(null=True, blank=True)

    class Meta:
        abstract = True


def is_leased() -> Q:
    return Q(lease_until__gt=Now())


@dataclass(frozen=True)
class Lease:
    """One holder's claim to a `Leased` row. It lapses unless it is renewed within its term."""

    row: QuerySet
    term: timedelta
    holder: str = field(default_factory=lambda: f"{socket.gethostname()} {uuid4().hex}")

    def take(self, *conditions: Q, **changes: Any) -> bool:
        """Take the lease if it is free or already ours, and make the changes in the same statement."""
        return self._extend(self.row.filter(~is_leased() | Q(lease_holder=self.holder), *conditions), changes)

    def take_over(self) -> bool:
        """Take the lease even from another holder."""
        return self._extend(self.row, {})

    def renew(self) -> bool:
        """Extend the lease, unless another holder has had it since."""
        return self._extend(self.row.filter(lease_holder=self.holder), {})

    def release(self, **changes: Any) -> None:
        self.row.filter(lease_holder=self.holder).update(lease_holder="", lease_until=None, **changes)

    def _extend(self, row: QuerySet, changes: dict[str, Any]) -> bool:
        return bool(row.update(lease_holder=self.holder, lease_until=Now() + self.term, **changes))
