from typing import Any

from django.db.models import QuerySet
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response


class Pages(CursorPagination):
    """`{next, results}` in the queryset's own order. A cursor needs no count and skips no new row."""

    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 500

    def get_ordering(self, request: Request, queryset: QuerySet, view: Any) -> tuple[str, ...]:
        return tuple(map(str, queryset.query.order_by or queryset.model._meta.ordering or ["pk"]))

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"next": self.get_next_link(), "results": data})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        paged = super().get_paginated_response_schema(schema)
        del paged["properties"]["previous"]
        return paged
