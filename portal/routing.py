from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path

import jobs.routing
import pools.routing

websocket_urlpatterns = [
    path("ws/", URLRouter([*pools.routing.websocket_urlpatterns, *jobs.routing.websocket_urlpatterns])),
    re_path("", WebsocketDenier.as_asgi()),
]
