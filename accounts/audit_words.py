"""An audit entry in the reader's language."""

from functools import cache
from typing import Any

from django.apps import apps
from django.db.models import BooleanField, Field
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from accounts.models import Role

NOUNS = {
    "channel": _("a channel"),
    "federation": _("a federation"),
    "flavor": _("a flavor"),
    "git_token": _("a git token"),
    "grant": _("a pool’s grant"),
    "group": _("a sign-on group"),
    "job": _("a job"),
    "member": _("a member"),
    "node": _("a node"),
    "pool": _("a pool"),
    "profile": _("a profile"),
    "pull_secret": _("a pull secret"),
    "storage": _("storage"),
    "sweep": _("a sweep"),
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
    "lock_out": _("Paused sign-in after wrong passwords"),
    "open_port": _("Opened a port of %(thing)s"),
    "requeue": _("Sent %(thing)s back to the queue"),
    "prioritize": _("Set the priority of %(thing)s"),
    "release": _("Released %(thing)s"),
    "remove": _("Removed %(thing)s"),
    "reopen": _("Reopened %(thing)s"),
    "revoke": _("Revoked %(thing)s"),
    "save": _("Saved %(thing)s"),
    "set_password": _("Changed their password"),
    "sign_in": _("Signed in"),
    "stop": _("Stopped %(thing)s"),
    "store": _("Saved %(thing)s"),
    "submit": _("Submitted %(thing)s"),
    "take_over": _("Made this console the one that manages %(thing)s"),
    "test": _("Tested %(thing)s"),
    "unconfirmed": _("Ended access that single sign-on no longer confirms"),
    "update": _("Changed %(thing)s"),
}
# Fields that no model has under this name, or that have no fitting name there.
LABELS = {
    "address": _("Address"),
    "declared_size": _("Declared capacity"),
    "email": _("Email address"),
    "enabled": _("Enabled"),
    "excluded_nodes": _("Excluded nodes"),
    "kubeconfig": _("Credentials"),
    "labels": _("Labels"),
    "password": _("Password"),
    "priority": _("Priority"),
    "reason": _("Reason"),
    "role": _("Role"),
    "service": _("Service"),
    "site_admin": _("Site admin"),
    "username": _("Username"),
    "workspaces": _("Workspaces"),
}
YES_OR_NO = {True: _("Yes"), False: _("No")}
CHOICES: dict[str, dict[Any, Any]] = {
    "enabled": YES_OR_NO,
    "role": {role.name.lower(): role.label for role in Role},
    "site_admin": YES_OR_NO,
}
# Details that are our own words, not names.
DETAILS = {
    "single sign-on": _("Through single sign-on"),
    "trainshed token": _("On the server's command line"),
    "The test message was sent.": _("The test message was sent."),
}


def action_words(action: str) -> str:
    noun, _dot, verb = action.partition(".")
    return str(VERBS[verb]) % {"thing": NOUNS[noun]} if noun in NOUNS and verb in VERBS else action


def label(noun: str, name: str) -> str:
    field = fields_of(noun).get(name)
    return str(LABELS.get(name) or capfirst(field.verbose_name if field else name))


def choices(noun: str, name: str) -> dict[Any, Any]:
    """Return the words for a field's values, if it has a fixed set of them."""
    field = fields_of(noun).get(name)
    if name in CHOICES or field is None:
        return CHOICES.get(name, {})
    return YES_OR_NO if isinstance(field, BooleanField) else dict(field.flatchoices)


@cache
def fields_of(noun: str) -> dict[str, Field]:
    """Return the fields of the model that is called as the noun is."""
    models = [model._meta for model in apps.get_models() if model._meta.model_name == noun]
    return {
        field.name: field for meta in models for field in (*meta.fields, *meta.many_to_many) if field.editable
    }
