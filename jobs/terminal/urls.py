from typing import Any

from django.urls import path

from jobs.terminal.consumer import TerminalSocket
from jobs.terminal.views import terminal

ROUTE = "jobs/<slug:job_id>/terminal/<int:rank>/"

urlpatterns = [path(ROUTE, terminal, name="terminal")]
websocket_urlpatterns: list[Any] = [path(ROUTE, TerminalSocket.as_asgi())]  # type: ignore[arg-type]
