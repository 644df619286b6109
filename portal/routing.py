from typing import Any

from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path

from jobs.web.sockets.exec import ExecSocket
from jobs.web.sockets.jobs import JobListSocket, JobSocket
from jobs.web.sockets.logs import GrowthSocket, LogSocket
from jobs.web.sockets.port_forward import PortForwardSocket
from jobs.web.sockets.terminal import TerminalSocket
from pools.web.sockets import FederationSocket, PoolSocket, PoolsSocket

# django-stubs types path() for views alone.
# mypy: disable-error-code="arg-type"
websocket_urlpatterns: list[Any] = [
    path("ws/pools/", PoolsSocket.as_asgi()),
    path("ws/pools/<str:pool>/", PoolSocket.as_asgi()),
    path("ws/federations/<str:federation>/", FederationSocket.as_asgi()),
    path("ws/jobs/", JobListSocket.as_asgi()),
    path("ws/jobs/<slug:job_id>/", JobSocket.as_asgi()),
    path("ws/jobs/<slug:job_id>/logs/", LogSocket.as_asgi()),
    path("ws/jobs/<slug:job_id>/curves/", GrowthSocket.as_asgi()),
    path("ws/jobs/<slug:job_id>/terminal/<int:rank>/", TerminalSocket.as_asgi()),
    path("ws/jobs/<slug:job_id>/exec/<int:rank>/", ExecSocket.as_asgi()),
    path("ws/jobs/<slug:job_id>/port-forward/<int:rank>/<int:port>/", PortForwardSocket.as_asgi()),
    re_path("", WebsocketDenier.as_asgi()),
]
