"""The parameters that the usage page and `GET usage/` share."""

import re
import unicodedata
from datetime import date
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from rest_framework import serializers

from accounts.access import is_site_admin, workspaces_for
from accounts.models import Membership, User
from jobs.usage.accounting.periods import Period, add_months, month_of
from jobs.usage.accounting.spans import NAMES, allocations_for
from jobs.usage.accounting.tally import GROUPS
from pools.access import visible_pools
from pools.models import Allocation, Pool

MOST_MONTHS = 24
DEFAULT_GROUPS = ["month", "workspace"]
MONTH = re.compile(r"(2[0-9]{3})[-/.](0?[1-9]|1[0-2])")


class Selection(NamedTuple):
    since: date
    until: date
    period: Period
    group_by: list[str]
    names: dict[str, str]  # The filters, spelt as they are stored.
    allocations: QuerySet[Allocation]


class MonthField(serializers.CharField):
    def __init__(self, help_text: str) -> None:
        super().__init__(required=False, help_text=help_text)

    def to_internal_value(self, data: Any) -> Any:
        if not (match := MONTH.fullmatch(unicodedata.normalize("NFKC", str(data)).strip())):
            raise serializers.ValidationError(_("Give a year and a month, such as 2030-01."))
        return date(int(match[1]), int(match[2]), 1)

    def get_value(self, dictionary: Any) -> Any:
        return dictionary.get(self.field_name, "").strip() or serializers.empty

    def run_validators(self, value: Any) -> None:
        """Skip those of a text, which this no longer is."""


def names_for(user: User) -> dict[str, list[str]]:
    """Return what the user may filter by. That includes members who have left, and pools taken away."""
    workspaces, used = workspaces_for(user), allocations_for(user)
    members = User.objects.all()
    if not is_site_admin(user):
        teammates = Membership.objects.filter(workspace__in=workspaces).values("user")
        members = members.filter(Q(pk__in=teammates) | Q(pk__in=used.values("owner")))
    pools = Pool.objects.filter(Q(pk__in=visible_pools(user)) | Exists(used.filter(pool=OuterRef("pk"))))
    return {
        "workspace": sorted(workspaces.values_list("name", flat=True)),
        "member": sorted(members.values_list("username", flat=True)),
        "pool": sorted(pools.values_list("name", flat=True)),
    }


class ReportQuery(serializers.Serializer):
    """Its context has the `user`, and the `names` that they may filter by."""

    month = MonthField("One month, such as 2030-01. Default: this one.")
    since = MonthField("The first of several months.")
    until = MonthField("The last of them. Default: this one.")
    workspace = serializers.CharField(required=False, allow_blank=True)
    member = serializers.CharField(required=False, allow_blank=True, help_text="A username.")
    pool = serializers.CharField(required=False, allow_blank=True)
    group_by = serializers.ListField(
        child=serializers.CharField(allow_blank=True),
        required=False,
        help_text="Any of month, workspace, member and pool, with commas. Default: month,workspace.",
    )

    def validate_workspace(self, name: str) -> str:
        return self._as_stored("workspace", name, _("None of your workspaces has this name."))

    def validate_member(self, name: str) -> str:
        return self._as_stored("member", name, _("Nobody in your workspaces has this username."))

    def validate_pool(self, name: str) -> str:
        return self._as_stored("pool", name, _("None of your pools has this name."))

    def validate_group_by(self, values: list[str]) -> list[str]:
        words = set(unicodedata.normalize("NFKC", " ".join(values)).lower().replace(",", " ").split())
        if words - set(GROUPS):
            raise serializers.ValidationError(_("Choose from: %(choices)s.") % {"choices": ", ".join(GROUPS)})
        return [name for name in GROUPS if name in words]

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        this_month = month_of(timezone.now())
        if "month" in given and given.keys() & {"since", "until"}:
            raise serializers.ValidationError({"month": _("Give one month or a range, not both.")})
        until = given.get("month") or given.get("until") or this_month
        since = given.get("since") or until
        first_field = next((name for name in ("month", "since") if name in given), "until")
        if since > this_month:
            raise serializers.ValidationError({first_field: _("This month has not begun.")})
        if until < since:
            raise serializers.ValidationError({"until": _("The last month is before the first.")})
        until = min(until, this_month)
        if until >= add_months(since, MOST_MONTHS):
            message = _("A report covers at most %(count)d months.") % {"count": MOST_MONTHS}
            raise serializers.ValidationError({"since": message})
        return given | {"since": since, "until": until}

    def selection(self) -> Selection:
        given = self.validated_data
        names = {group: given[group] for group in NAMES if given.get(group)}
        filters = {NAMES[group]: name for group, name in names.items()}
        return Selection(
            since=given["since"],
            until=given["until"],
            period=Period.of_months(given["since"], given["until"], timezone.now()),
            group_by=given.get("group_by") or DEFAULT_GROUPS,
            names=names,
            allocations=allocations_for(self.context["user"]).filter(**filters),
        )

    def _as_stored(self, group: str, name: str, refusal: str) -> str:
        names = self.context["names"][group]
        if not name or name in names:
            return name
        if stored := next((each for each in names if each.casefold() == name.casefold()), None):
            return stored
        raise serializers.ValidationError(refusal)
