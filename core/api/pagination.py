from typing import Any

from django.core.exceptions import ValidationError
from django.db import DataError
from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.pagination import BasePagination, CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from core.api.errors import validated

MAX_OFFSET = 10**7


class PageQuery(serializers.Serializer):
    limit = serializers.IntegerField(default=100, min_value=1, max_value=500)


class OffsetQuery(PageQuery):
    offset = serializers.IntegerField(default=0, min_value=0, max_value=MAX_OFFSET)


class Pages(CursorPagination):
    """`{next, results}` in the queryset's own order. A cursor needs no count and skips no new row."""

    page_size_query_param = "limit"

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any] | None:
        try:
            return super().paginate_queryset(queryset, request, view)
        except (ValueError, OverflowError, ValidationError, DataError):  # DRF trusts a cursor's position.
            raise NotFound(self.invalid_cursor_message) from None

    def get_page_size(self, request: Request) -> int:
        return validated(PageQuery, request.query_params)["limit"]

    def get_ordering(self, request: Request, queryset: QuerySet, view: Any) -> tuple[str, ...]:
        return tuple(map(str, queryset.query.order_by or queryset.model._meta.ordering or ["pk"]))

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"next": self.get_next_link(), "results": data})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        paged = super().get_paginated_response_schema(schema)
        del paged["properties"]["previous"]
        return paged


class OffsetPages(BasePagination):
    """`{next, results}` for an order that no cursor can follow, such as by a value that some rows lack."""

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        given = validated(OffsetQuery, request.query_params)
        start, stop = given["offset"], given["offset"] + given["limit"]
        rows = list(queryset[start : stop + 1])
        has_more = len(rows) > given["limit"]
        self.next = replace_query_param(request.build_absolute_uri(), "offset", stop) if has_more else None
        return rows[: given["limit"]]

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"next": self.next, "results": data})
