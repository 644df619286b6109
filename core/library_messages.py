"""Messages of Django and its REST framework that lack Chinese there. Named here, they enter our catalogue."""

from django.utils.translation import gettext_lazy, ngettext_lazy

MESSAGES = (
    ngettext_lazy(
        "This password is too short. It must contain at least %d character.",
        "This password is too short. It must contain at least %d characters.",
    ),
    gettext_lazy("%(model)s instance with %(field)s %(value)r is not a valid choice."),
    gettext_lazy("A valid biginteger is required."),
    gettext_lazy("Integer value too large to convert to float"),
)
