from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.db.models import Model
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.cache import patch_vary_headers
from django.utils.translation import gettext as _

from accounts.access import SignedInRequest
from core.forms.submitting import run_action, submitted
from pools import access, changes
from pools.models import Pool
from pools.web.forms.base import SectionedForm


def visible_pool(request: SignedInRequest, name: str) -> Pool:
    return get_object_or_404(access.visible_pools(request.user), name__iexact=name)


def edit(
    request: SignedInRequest,
    form_class: Callable[..., SectionedForm],
    instance: Model,
    then: str | Callable[[], str],
    template: str = "pools/form_page.html",
    initial: dict[str, Any] | None = None,
    **context: Any,
) -> HttpResponse:
    """Show a form, or save it and go to `then`."""
    posted = (request.POST, request.FILES) if request.method == "POST" else ()
    form = form_class(*posted, instance=instance, initial=initial)
    if submitted(form, lambda _values: form.commit(request.user)):
        messages.success(request, _("Saved."))
        url = then() if callable(then) else then
        return (
            HttpResponse(headers={"HX-Redirect": url}) if "HX-Request" in request.headers else redirect(url)
        )
    return render(request, template, {"form": form, **context})


def remove(request: SignedInRequest, item: changes.Item) -> bool:
    return run_action(request, _("%s is removed.") % item, changes.delete, item)


def live(request: SignedInRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """Render a page, or for htmx just its live region, which is the template of the same name in parts/."""
    folder = "pools/parts" if "HX-Request" in request.headers else "pools"
    response = render(request, f"{folder}/{template}", context)
    patch_vary_headers(response, ["HX-Request"])
    return response
