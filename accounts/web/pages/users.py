"""A site admin's pages for users."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import UsernameField
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts import actions
from accounts.access import SignedInRequest, site_admin_required
from accounts.models import Role, User, Workspace
from accounts.web.pages.account import PASSWORD_RULE
from core.forms.merging import MergingForm
from core.forms.submitting import run_action, submitted

PAGE_SIZE = 50


def password_field(**kwargs: Any) -> forms.CharField:
    return forms.CharField(
        strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"}), **kwargs
    )


class UserForm(forms.Form):
    username = UsernameField(label=_("Username"), max_length=150)
    full_name = forms.CharField(label=_("Full name"), max_length=150, required=False)
    email = forms.EmailField(label=_("Email address"), required=False)
    password = password_field(label=_("Password"), help_text=PASSWORD_RULE)
    is_superuser = forms.BooleanField(
        label=_("Site admin"),
        required=False,
        help_text=_(
            "Manages pools and people, is an admin of every workspace, and can run code on this server."
        ),
    )


class NewUserForm(UserForm):
    workspace = forms.ModelChoiceField(
        Workspace.objects.all(), label=_("Workspace"), required=False, empty_label=_("None yet")
    )
    role = forms.TypedChoiceField(
        label=_("Role there"), choices=Role.choices, coerce=int, initial=Role.MEMBER
    )
    field_order = ["username", "full_name", "email", "password", "workspace", "role"]


class EditUserForm(MergingForm, UserForm):
    password = password_field(
        label=_("New password"), required=False, help_text=_("Leave it empty to keep the current one.")
    )
    is_active = forms.BooleanField(
        label=_("Enabled"),
        required=False,
        help_text=_("Disabling ends the user's sessions, open pages and API tokens. Their jobs run on."),
    )


@site_admin_required
def index(request: SignedInRequest) -> HttpResponse:
    users = User.objects.prefetch_related("workspaces")
    if text := request.GET.get("q", "").replace("\0", "").strip():
        users = users.filter(
            Q(username__icontains=text) | Q(full_name__icontains=text) | Q(email__icontains=text)
        )
    page = Paginator(users, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "accounts/users.html", {"page": page, "q": text})


@site_admin_required
def create(request: SignedInRequest) -> HttpResponse:
    @transaction.atomic
    def save(values: dict[str, Any]) -> None:
        user = actions.save_user(request.user, User(), {name: values[name] for name in UserForm.base_fields})
        if values["workspace"]:
            actions.add_member(request.user, values["workspace"], user.username, Role(values["role"]))

    form = NewUserForm(request.POST or None)
    if submitted(form, save):
        messages.success(request, gettext("%(username)s can now sign in.") % form.cleaned_data)
        return redirect("accounts:users")
    context = {"title": _("Add a user"), "submit": _("Add user"), "back_label": _("Users")}
    return render(
        request, "parts/form_page.html", {"form": form, "back": reverse("accounts:users"), **context}
    )


@site_admin_required
def edit(request: SignedInRequest, user_id: int) -> HttpResponse:
    person = get_object_or_404(User, pk=user_id)
    title = person.username
    form = EditUserForm(
        request.POST or None, initial=forms.model_to_dict(person, exclude=["password", "groups"])
    )
    if submitted(form, lambda values: actions.save_user(request.user, person, values)):
        if person == request.user:
            request.user = person
            update_session_auth_hash(request, person)
        messages.success(request, _("The user is saved."))
        return redirect("accounts:users")
    memberships = person.memberships.select_related("workspace").order_by("workspace__name")
    context = {"form": form, "title": title, "person": person, "memberships": memberships}
    return render(request, "accounts/user.html", {"back": reverse("accounts:users"), **context})


@site_admin_required
@require_POST
def delete(request: SignedInRequest, user_id: int) -> HttpResponse:
    person = get_object_or_404(User, pk=user_id)
    deleted = run_action(request, gettext("The user is deleted."), actions.delete_user, person)
    return redirect("accounts:users" if deleted else person)
