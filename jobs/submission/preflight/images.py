"""Image names that a node would refuse, by the grammar of the OCI distribution reference."""

import re
from collections.abc import Iterator

from django.utils.translation import gettext as _

from jobs.planning import Finding, Plan, Task, error, warning

LABEL = r"[A-Za-z0-9]++(?:-++[A-Za-z0-9]++)*+"
REGISTRY = re.compile(rf"(?:{LABEL}(?:\.{LABEL})*+|\[[0-9A-Fa-f:]+\])(?::[0-9]+)?")
COMPONENT = re.compile(r"[a-z0-9]++(?:(?:\.|__?|-++)[a-z0-9]++)*+")
TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}")
MAX_NAME = 255


def check_image(plan: Plan, task: Task) -> Iterator[Finding]:
    if not task.image:
        return
    field = plan.spec.field_of(task, "image")
    named, at, digest = task.image.partition("@")
    *folders, last = named.split("/")
    last, colon, tag = last.partition(":")
    has_registry = folders and re.search(r"[.:A-Z]", folders[0]) and REGISTRY.fullmatch(folders[0])
    registry = folders.pop(0) if has_registry else ""
    path = [*folders, last]
    looks_like_a_folder = registry != registry.lower() and not re.search("[.:]", registry)
    in_lower_case = "/".join(filter(None, [registry, *path])).lower() + colon + tag + at + digest
    if not all(COMPONENT.fullmatch(part.lower()) for part in path) or len("/".join(path)) > MAX_NAME:
        message = _(
            "This is not an image's name. Write REGISTRY/NAME:TAG, where each part of the name "
            "starts and ends with a letter or a digit."
        )
        yield error(field, message)
    elif colon and not TAG.fullmatch(tag):
        yield error(field, _("After the colon comes one tag, such as 1.4: up to 128 letters, digits and _.-"))
    elif at and not DIGEST.fullmatch(digest):
        yield error(field, _("After the @ comes the whole digest: sha256: and 64 hexadecimal digits."))
    elif any(part != part.lower() for part in path):
        yield error(field, _("An image's name is in lower case. Write %(image)s."), image=in_lower_case)
    elif looks_like_a_folder:
        message = _("With its capitals, “%(name)s” is taken for a registry's host. Did you mean %(image)s?")
        yield warning(field, message, name=registry, image=in_lower_case)
