from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count, OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts import access, actions
from accounts.access import SignedInRequest
from accounts.models import Membership, Role, User, Workspace
from accounts.sso import groups
from core.forms.merging import MergingForm
from core.forms.submitting import run_action, submitted
from core.variables import MASK, SecretVariablesField, VariablesField


class WorkspaceForm(MergingForm, forms.Form):
    """Holds only the fields that the user may change."""

    name = forms.CharField(
        label=_("Name"), max_length=63, help_text=_("Job specs refer to it, so it cannot be changed later.")
    )
    description = forms.CharField(label=_("Description"), max_length=300, required=False)
    max_priority = forms.IntegerField(
        label=_("Highest priority"),
        min_value=0,
        max_value=100,
        help_text=_("Members can give a job a priority up to this. Higher priorities leave the queue first."),
    )
    env = VariablesField(label=_("Default variables"))
    secret_env = SecretVariablesField(label=_("Secret variables"))

    def __init__(self, request: SignedInRequest, workspace: Workspace) -> None:
        initial = {name: getattr(workspace, name) for name in self.base_fields}
        super().__init__(request.POST or None, initial=initial)
        if workspace.pk:
            del self.fields["name"]
        if not access.is_site_admin(request.user):
            del self.fields["max_priority"]
        if not access.may_set_variables(request.user, workspace):
            del self.fields["env"], self.fields["secret_env"]

    @property
    def merges(self) -> bool:
        return "name" not in self.fields


def role_field(**kwargs: Any) -> forms.TypedChoiceField:
    return forms.TypedChoiceField(
        choices=Role.choices, coerce=lambda value: Role(int(value)), empty_value=None, **kwargs
    )


class MemberForm(forms.Form):
    username = forms.CharField(
        label=_("Username"),
        max_length=150,
        widget=forms.TextInput({"list": "usernames", "autocomplete": "off"}),
    )
    role = role_field(label=_("Role"), initial=Role.MEMBER)


class RoleMenuForm(forms.Form):
    username = forms.CharField(max_length=150)
    role = role_field()
    shown_role = role_field()


class GroupForm(forms.Form):
    group = forms.CharField(max_length=255)
    role = role_field(required=False)
    shown_role = role_field(required=False)


def visible(request: SignedInRequest, name: str, needs: Role = Role.VIEWER) -> Workspace:
    found = get_object_or_404(access.workspaces_for(request.user), name=name.lower())
    if not access.has_role(request.user, found, needs):
        raise PermissionDenied
    return found


def index(request: SignedInRequest) -> HttpResponse:
    own_role = Membership.objects.filter(workspace=OuterRef("pk"), user=request.user).values("role")
    workspaces = (
        Workspace.objects.filter(pk__in=access.workspaces_for(request.user))
        .annotate(member_count=Count("memberships"), role=Subquery(own_role))
        .order_by("name")
    )
    rows = [(workspace, Role(workspace.role).label if workspace.role else "–") for workspace in workspaces]
    return render(request, "accounts/workspaces.html", {"rows": rows})


def detail(request: SignedInRequest, workspace: str) -> HttpResponse:
    """Show the workspace's page. A POST adds a member."""
    found = visible(request, workspace, Role.ADMIN if request.method == "POST" else Role.VIEWER)
    form = MemberForm(request.POST or None)
    if submitted(form, lambda values: actions.add_member(request.user, found, **values)):
        message = gettext("%(name)s now has the role “%(role)s”.")
        given = form.cleaned_data
        messages.success(request, message % {"name": given["username"], "role": given["role"].label})
        return redirect(found)
    site_admin = access.is_site_admin(request.user)
    context = {
        "workspace": found,
        "form": form,
        "manages": access.has_role(request.user, found, Role.ADMIN),
        "uses_sso": bool(settings.OIDC_URL),
        "roles": Role.choices,
        "variables": sorted((found.env | dict.fromkeys(found.secret_env, MASK)).items()),
        "memberships": found.memberships.select_related("user").order_by("-role", "user__username"),
        "candidates": User.objects.filter(is_active=True).exclude(workspaces=found) if site_admin else [],
    }
    return render(request, "accounts/workspace.html", context)


@access.site_admin_required
def create(request: SignedInRequest) -> HttpResponse:
    workspace = Workspace()
    form = WorkspaceForm(request, workspace)
    if submitted(form, lambda values: actions.save_workspace(request.user, workspace, values)):
        messages.success(request, _("The workspace is created. Add its members, and grant it a pool."))
        return redirect(workspace)
    context = {"title": _("New workspace"), "submit": _("Create workspace"), "back_label": _("Workspaces")}
    return render(
        request, "parts/form_page.html", {"form": form, "back": reverse("accounts:workspaces"), **context}
    )


def edit(request: SignedInRequest, workspace: str) -> HttpResponse:
    found = visible(request, workspace, Role.ADMIN)
    form = WorkspaceForm(request, found)
    if submitted(form, lambda values: actions.save_workspace(request.user, found, values)):
        messages.success(request, _("The settings are saved."))
        return redirect(found)
    if "env" in form.fields:
        lead = _(
            "Every job of the workspace gets its variables, so a member's program can read the secret ones."
        )
    else:
        lead = _("This workspace has the local pool, so only a site admin can change its variables.")
    context = {"title": _("Workspace settings"), "back": found.get_absolute_url(), "back_label": found.name}
    return render(request, "parts/form_page.html", {"form": form, "lead": lead, **context})


@require_POST
def delete(request: SignedInRequest, workspace: str) -> HttpResponse:
    found = visible(request, workspace)
    done = run_action(request, gettext("The workspace is deleted."), actions.delete_workspace, found)
    return redirect("accounts:workspaces" if done else found)


@require_POST
def change_role(request: SignedInRequest, workspace: str) -> HttpResponse:
    found, form = visible(request, workspace, Role.ADMIN), RoleMenuForm(request.POST)
    if form.is_valid():
        run_action(request, gettext("The role is saved."), actions.change_role, found, **form.cleaned_data)
    return redirect(found)


@require_POST
def remove_member(request: SignedInRequest, workspace: str, user_id: int) -> HttpResponse:
    found = visible(request, workspace)
    membership = get_object_or_404(found.memberships, user=user_id)
    run_action(request, gettext("The member is removed."), actions.remove_member, membership)
    return redirect(found if access.role_in(request.user, found) else "accounts:workspaces")


@access.site_admin_required
@require_POST
def set_group_role(request: SignedInRequest, workspace: str) -> HttpResponse:
    """Give a group a role. Only site admins may, because a listed group also lets new people sign in."""
    found, form = visible(request, workspace), GroupForm(request.POST)
    if form.is_valid():
        given = form.cleaned_data
        run_action(request, gettext("The groups are saved."), groups.choose_group_role, found, **given)
    else:
        messages.error(request, _("Enter the group's name as the provider sends it."))
    return redirect(found)
