from django.urls import path

from pools import sockets

websocket_urlpatterns = [
    path("pools/", sockets.PoolsSocket.as_asgi()),
    path("pools/<str:pool>/", sockets.PoolSocket.as_asgi()),
    path("federations/<str:federation>/", sockets.FederationSocket.as_asgi()),
]
