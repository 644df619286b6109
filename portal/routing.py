from typing import Any

from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path

import jobs.routing
import pools.routing

# django-stubs types path() for views alone.
# mypy: disable-error-code="arg-type, list-item"
websocket_urlpatterns: list[Any] = [
    path("ws/", URLRouter([*pools.routing.websocket_urlpatterns, *jobs.routing.websocket_urlpatterns])),
    re_path("", WebsocketDenier.as_asgi()),
]
