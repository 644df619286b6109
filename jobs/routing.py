from typing import Any

from django.urls import path

from jobs.logs import urls as logs
from jobs.pages.sockets import JobListSocket, JobSocket
from jobs.terminal import urls as terminal

websocket_urlpatterns: list[Any] = [
    path("jobs/", JobListSocket.as_asgi()),  # type: ignore[arg-type]
    path("jobs/<slug:job_id>/", JobSocket.as_asgi()),  # type: ignore[arg-type]
    *logs.websocket_urlpatterns,
    *terminal.websocket_urlpatterns,
]
