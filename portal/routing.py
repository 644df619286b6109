from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path

websocket_urlpatterns = [
    path("ws/", URLRouter([])),
    re_path("", WebsocketDenier.as_asgi()),
]
