"""An audit entry's `noun.verb` in the reader's language."""

from django import template
from django.utils.translation import gettext_lazy as _

register = template.Library()

NOUNS = {
    "channel": _("a channel"),
    "federation": _("a federation"),
    "flavor": _("a flavor"),
    "git_token": _("a git token"),
    "grant": _("a pool’s grant"),
    "group": _("a sign-on group"),
    "job": _("a job"),
    "member": _("a member"),
    "pool": _("a pool"),
    "profile": _("a profile"),
    "storage": _("storage"),
    "template": _("a template"),
    "token": _("an API token"),
    "upload": _("an upload"),
    "user": _("a user"),
    "workspace": _("a workspace"),
}
VERBS = {
    "add": _("Added %(thing)s"),
    "create": _("Created %(thing)s"),
    "delete": _("Deleted %(thing)s"),
    "enter": _("Entered a container of %(thing)s"),
    "prioritize": _("Set the priority of %(thing)s"),
    "release": _("Released %(thing)s"),
    "remove": _("Removed %(thing)s"),
    "revoke": _("Revoked %(thing)s"),
    "save": _("Saved %(thing)s"),
    "set_password": _("Changed their password"),
    "sign_in": _("Signed in"),
    "stop": _("Stopped %(thing)s"),
    "store": _("Saved %(thing)s"),
    "submit": _("Submitted %(thing)s"),
    "test": _("Tested %(thing)s"),
    "update": _("Changed %(thing)s"),
}


@register.filter
def in_words(action: str) -> str:
    noun, _dot, verb = action.partition(".")
    return str(VERBS[verb]) % {"thing": NOUNS[noun]} if noun in NOUNS and verb in VERBS else action
