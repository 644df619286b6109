import redis
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from jobs.watcher.health import ready


def redis_answers() -> bool:
    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=2, socket_timeout=2) as client:
            return bool(client.ping())
    except (redis.RedisError, ValueError):
        return False


def _problem() -> str:
    if not redis_answers():
        return "Redis does not answer."
    try:
        return "" if ready() else "The worker or the watcher is not running."
    except DatabaseError:
        return "The database does not answer."


@login_not_required
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    """200 once the console can take jobs."""
    problem = _problem()
    response = HttpResponse(f"{problem or 'ok'}\n", "text/plain", status=503 if problem else 200)
    response._has_been_logged = True  # type: ignore[attr-defined]  # Django logs every 5xx as an error.
    return response
