"""From a file that someone already has to a spec for the wizard, and back."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from accounts.models import User
from jobs.planning import invalid
from jobs.submission.importers.context import choose_pool
from jobs.submission.importers.export import embedded_spec, export_manifests, export_spec
from jobs.submission.importers.manifests import manifests_to_spec
from jobs.submission.importers.notes import Notes
from jobs.submission.importers.reading import MAX_BYTES, read_documents, tidy
from jobs.submission.importers.sbatch import is_script, script_to_spec
from jobs.submission.importers.specs import document_to_spec, document_to_sweep, finish
from jobs.submission.importers.tree import YamlNode, refusal


@dataclass(frozen=True)
class Imported:
    spec: dict[str, Any]  # Valid, except that a name, pool, image or command may be missing.
    notes: list[str]
    sweep: dict[str, Any] | None = None  # Its settings, if the file asks for many jobs.


def import_text(text: str, user: User, pool: str | None = None, workspace: str | None = None) -> Imported:
    """Read a manifest, an sbatch script or a spec. Raises Invalid, with the line and the cause."""
    text, notes = tidy(text), Notes()
    pool, workspace = (pool or "").strip().lower(), (workspace or "").strip().lower()
    documents = [] if is_script(text) else job_documents(read_documents(text, notes))
    sweep = None
    if not documents:
        spec, sweep = script_to_spec(text, choose_pool(user, text, pool, workspace, notes))
    elif is_sweep(documents[0]):
        leave_out(documents[1:], notes)
        spec = document_to_spec(documents[0].at("spec"), pool, workspace, notes)
        sweep = document_to_sweep(documents[0])
    elif own := own_spec(documents, notes):
        spec = document_to_spec(own, pool, workspace, notes)
    else:
        spec = manifests_to_spec(documents, choose_pool(user, text, pool, workspace, notes))
    return Imported(finish(spec, notes), notes.sentences(), sweep)


def job_documents(documents: list[YamlNode]) -> list[YamlNode]:
    """Return every object of the file, with lists opened."""
    if not documents:
        raise invalid("text", _("There is nothing to import: the text is empty, or only comments."))
    found: list[YamlNode] = []
    for document in documents:
        is_list = isinstance(document.value, dict) and document.at("items")
        listed = document.at("items") if is_list else document
        found += listed.value if isinstance(listed.value, list) else [listed]
    for each in found:
        if not isinstance(each.value, dict) or not (each.at("kind") or each.at("tasks") or is_sweep(each)):
            message = _(
                "This is not a manifest or a spec, which have “kind:”, nor a script with #SBATCH lines."
            )
            raise refusal(each.line, message)
    return found


def own_spec(documents: list[YamlNode], notes: Notes) -> YamlNode | None:
    first = documents[0]
    if first.at("apiVersion") or first.at("metadata") or first.at("spec"):
        return embedded_spec(documents, notes)
    leave_out(documents[1:], notes)
    return first


def is_sweep(document: YamlNode) -> bool:
    """Return whether it is what `POST sweeps/` takes."""
    return bool(document.at("spec", "tasks") and document.at("parameters") and not document.at("apiVersion"))


def leave_out(documents: list[YamlNode], notes: Notes) -> None:
    for each in documents:
        notes.add(_("This document was left out: an import makes one job."), each)
