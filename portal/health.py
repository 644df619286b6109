"""Whether the console's parts work: for probes, and for the banner on every page."""

import redis
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError, connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from jobs.models import health


def redis_answers() -> bool:
    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=2, socket_timeout=2) as client:
            return bool(client.ping())
    except (redis.RedisError, ValueError):
        return False


def _database_problem() -> str:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        return "The database does not answer."
    return ""


def _jobs_problem() -> str:
    if not redis_answers():
        return "Redis does not answer."
    return "The worker or the watcher is not running." if health.stopped_parts() else ""


def _answer(problem: str = "") -> HttpResponse:
    response = HttpResponse(f"{problem or 'ok'}\n", "text/plain", status=503 if problem else 200)
    response._has_been_logged = True  # type: ignore[attr-defined]  # Django logs every 5xx as an error.
    return response


@login_not_required
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    """Answer 200 once the console can take jobs."""
    return _answer(_database_problem() or _jobs_problem())


@login_not_required
@never_cache
def readyz(request: HttpRequest) -> HttpResponse:
    """Answer 200 while this web server can show pages.

    It stays in service to say that another part is down.
    """
    return _answer(_database_problem())


@login_not_required
@never_cache
def banner(request: HttpRequest) -> HttpResponse:
    """Render the banner.

    It is empty after a sign-out, or a page that polls it would show the sign-in form.
    """
    if not request.user.is_authenticated:
        return HttpResponse()
    trouble = {
        "stopped": health.stopped_parts(),
        "logs_stalled": health.holds(health.LOGS_STALLED),
        "logs_shrunk": health.holds(health.LOGS_SHRUNK),
        "log_bucket_fails": request.user.is_superuser and health.holds(health.LOG_BUCKET_FAILS),
    }
    return render(request, "portal/stopped_parts.html", trouble)
