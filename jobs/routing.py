from typing import Any

from jobs.logs import urls as logs

websocket_urlpatterns: list[Any] = [*logs.websocket_urlpatterns]
