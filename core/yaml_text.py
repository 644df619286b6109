"""YAML that an admin typed or pasted. Errors give the line but never quote it: it may hold a secret."""

from typing import Any

import yaml
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 32
MAX_ALIASES = 20  # Aliases of aliases multiply.


def load(text: str, limit: int = MAX_CHARACTERS) -> Any:
    """Return the one document in `text`, or None if it is empty."""
    if len(text) > limit:
        raise ValidationError(_("This is longer than %(limit)d characters.") % {"limit": limit})
    text = text.replace("\ufeff", "").replace("\xa0", " ")
    try:
        _check_shape(text)
        documents = [document for document in yaml.load_all(text, yaml.CSafeLoader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        message = _("This is not valid YAML: check line %(line)d, and its indentation.")
        raise ValidationError(message % {"line": line}) from None
    except (yaml.YAMLError, ValueError):
        raise ValidationError(_("This is not YAML text. Save it as UTF-8 and try again.")) from None
    if len(documents) > 1:
        raise ValidationError(_("This holds several YAML documents. Give just one."))
    return documents[0] if documents else None


def dump(document: Any) -> str:
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True) if document else ""


def _check_shape(text: str) -> None:
    depth = aliases = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        if depth > MAX_DEPTH:
            raise ValidationError(_("This is nested more than %(limit)d deep.") % {"limit": MAX_DEPTH})
        if aliases > MAX_ALIASES:
            raise ValidationError(_("This uses more than %(limit)d aliases.") % {"limit": MAX_ALIASES})
