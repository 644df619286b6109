from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from accounts.access import SignedInRequest, site_admin_required
from core import yaml_text
from pools.models import Profile
from pools.profiles.built_in import description_of
from pools.web.forms.small import ProfileForm
from pools.web.pages.common import edit, remove


@site_admin_required
@require_GET
def index(request: SignedInRequest) -> HttpResponse:
    listed = Profile.objects.prefetch_related("pools")
    profiles = sorted(listed, key=lambda profile: (profile.built_in, not profile.pools.all()))
    return render(request, "pools/profiles.html", {"profiles": profiles})


@site_admin_required
def copy(request: SignedInRequest, profile: str) -> HttpResponse:
    original = get_object_or_404(Profile, name=profile)
    initial = {"name": f"my-{original}", "description": description_of(original), "data": original.data}
    return edit(request, ProfileForm, Profile(), reverse("pools:profiles"), "pools/profile.html", initial)


@site_admin_required
def change(request: SignedInRequest, profile: str) -> HttpResponse:
    found = get_object_or_404(Profile, name=profile)
    page = {"name": profile, "built_in": found.built_in, "text": yaml_text.dump(found.data)}
    return edit(request, ProfileForm, found, reverse("pools:profiles"), "pools/profile.html", profile=page)


@site_admin_required
@require_POST
def delete(request: SignedInRequest, profile: str) -> HttpResponse:
    remove(request, get_object_or_404(Profile, name=profile))
    return redirect("pools:profiles")
