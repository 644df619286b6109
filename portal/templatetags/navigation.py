"""The sidebar's links."""

from dataclasses import dataclass
from typing import Any

from django import template
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts import audit
from accounts.access import Role, is_site_admin, workspaces_for

register = template.Library()


@dataclass
class SidebarLink:
    label: str
    icon: str
    url: str
    current: bool = False


def sections(request: HttpRequest) -> dict[str, list[SidebarLink]]:
    """Return the links that the user can follow, by heading, with the one for this page marked."""
    organisation = [(_("Workspaces"), "users-group", "accounts:workspaces")]
    if is_site_admin(request.user):
        organisation.append((_("Users"), "user", "accounts:users"))
        organisation.append((_("Notification channels"), "bell", "jobs:channels"))
    if audit.may_read(request.user):
        organisation.append((_("Audit log"), "history", "accounts:audit"))
    routes = {
        "": [
            (_("Overview"), "layout-dashboard", "home"),
            (_("Jobs"), "player-play", "jobs:list"),
            (_("Sweeps"), "adjustments-horizontal", "jobs:sweeps"),
            (_("Templates"), "template", "jobs:templates"),
        ],
        _("Resources"): [
            (_("Pools"), "server-2", "pools:list"),
            (_("Federations"), "affiliate", "pools:federations"),
            (_("Usage"), "chart-histogram", "jobs:usage"),
        ],
        _("Organisation"): organisation,
    }
    found = {
        heading: [SidebarLink(label, icon, reverse(name)) for label, icon, name in rows]
        for heading, rows in routes.items()
    }
    above = [link for links in found.values() for link in links if request.path.startswith(link.url)]
    nearest = max(above, key=lambda link: len(link.url), default=None)
    if nearest and (nearest.url != "/" or request.path == "/"):
        nearest.current = True
    return found


@register.inclusion_tag("parts/sidebar.html", takes_context=True)
def sidebar(context: template.RequestContext) -> dict[str, Any]:
    request = context.request
    return {
        "sections": sections(request),
        "may_submit": workspaces_for(request.user, Role.MEMBER).exists(),
        "user": request.user,
        "csrf_token": context["csrf_token"],
    }
