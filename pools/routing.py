from django.urls import path

from pools import sockets

websocket_urlpatterns = [
    path("pools/", sockets.PoolsSocket.as_asgi()),  # type: ignore[arg-type]
    path("pools/<str:pool>/", sockets.PoolSocket.as_asgi()),  # type: ignore[arg-type]
    path("federations/<str:federation>/", sockets.FederationSocket.as_asgi()),  # type: ignore[arg-type]
]
