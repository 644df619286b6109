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
from accounts.pages.submitting import attempt, submitted
from accounts.sso import groups
from accounts.variables import MASK, SecretVariablesField, VariablesField


class WorkspaceForm(forms.Form):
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


class MemberForm(forms.Form):
    username = forms.CharField(
        label=_("Username"),
        max_length=150,
        widget=forms.TextInput({"list": "usernames", "autocomplete": "off"}),
    )
    role = forms.TypedChoiceField(
        label=_("Role"), choices=Role.choices, coerce=lambda value: Role(int(value)), initial=Role.MEMBER
    )


class GroupForm(forms.Form):
    group = forms.CharField(max_length=255)
    role = forms.TypedChoiceField(
        choices=Role.choices, coerce=lambda value: Role(int(value)), required=False, empty_value=None
    )


def visible(request: SignedInRequest, name: str) -> Workspace:
    return get_object_or_404(access.workspaces_for(request.user), name=name.lower())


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
    """The workspace's page. A POST adds a member or changes a member's role."""
    found = visible(request, workspace)
    manages = access.has_role(request.user, found, Role.ADMIN)
    if request.method == "POST" and not manages:
        raise PermissionDenied
    form = MemberForm(request.POST or None)
    if submitted(form, lambda values: actions.set_role(request.user, found, **values)):
        messages.success(request, _("The role is saved."))
        return redirect(found)
    site_admin = access.is_site_admin(request.user)
    grants = found.grants.select_related("pool").order_by("pool__name")
    context = {
        "workspace": found,
        "form": form,
        "manages": manages,
        "uses_sso": bool(settings.OIDC_URL),
        "roles": Role.choices,
        "variables": sorted((found.env | dict.fromkeys(found.secret_env, MASK)).items()),
        "memberships": found.memberships.select_related("user").order_by("-role", "user__username"),
        "grants": [grant for grant in grants if site_admin or not grant.pool.local],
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
    found = visible(request, workspace)
    if not access.has_role(request.user, found, Role.ADMIN):
        raise PermissionDenied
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
    done = attempt(
        request, lambda: actions.delete_workspace(request.user, found), gettext("The workspace is deleted.")
    )
    return redirect("accounts:workspaces" if done else found)


@require_POST
def remove_member(request: SignedInRequest, workspace: str, user_id: int) -> HttpResponse:
    found = visible(request, workspace)
    membership = get_object_or_404(found.memberships, user=user_id)
    attempt(
        request, lambda: actions.remove_member(request.user, membership), gettext("The member is removed.")
    )
    return redirect(found if access.role_in(request.user, found) else "accounts:workspaces")


@access.site_admin_required
@require_POST
def set_group_role(request: SignedInRequest, workspace: str) -> HttpResponse:
    """For site admins, because a listed group also lets new people sign in."""
    found, form = visible(request, workspace), GroupForm(request.POST)
    if form.is_valid():
        groups.set_group_role(request.user, found, **form.cleaned_data)
        messages.success(request, _("The groups are saved."))
    else:
        messages.error(request, _("Enter the group's name as the provider sends it."))
    return redirect(found)
