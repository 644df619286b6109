"""Errors that arise outside any view. Under the API's address, they too have the API's shape."""

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, JsonResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _
from django.views import defaults

from core.api.parsers import too_large

API = "/api/"


class RefuseNul(MiddlewareMixin):
    """PostgreSQL and the file system raise on a NUL, and no name or search can hold one."""

    async_capable = False

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return _refuse(request, _("The address holds a NUL character."))
        return None


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, RequestDataTooBig):
        return _refuse(request, too_large())
    if isinstance(exception, TooManyFieldsSent):
        message = _("The request has more than %(limit)d fields.")
        return _refuse(request, message % {"limit": settings.DATA_UPLOAD_MAX_NUMBER_FIELDS})
    return _refuse(
        request, _("It was malformed or too large, or this console does not answer under that host name.")
    )


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith(API):
        return _as_json(404, _("Not found."))
    return defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    if request.path.startswith(API):
        return _as_json(500, _("The console failed. Its log says why."))
    return defaults.server_error(request)


def _refuse(request: HttpRequest, message: str) -> HttpResponse:
    if request.path.startswith(API):
        return _as_json(400, message)
    return HttpResponseBadRequest(render_to_string("400.html", {"message": message}))


def _as_json(status: int, message: str) -> HttpResponse:
    return JsonResponse({"errors": [{"field": "", "message": message}]}, status=status)
