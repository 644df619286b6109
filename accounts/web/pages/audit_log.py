from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render

from accounts import audit
from accounts.access import SignedInRequest
from accounts.web.filters import AuditFilter

PAGE_SIZE = 50


def index(request: SignedInRequest) -> HttpResponse:
    if not audit.may_read(request.user):
        raise PermissionDenied
    entries = AuditFilter(request.GET, audit.entries_for(request.user)).qs
    page = Paginator(entries, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "accounts/audit.html", {"page": page})
