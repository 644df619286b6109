"""A list of environment variables: rows, and a box for pasted lines that become rows."""

from collections.abc import Collection, Mapping

from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext as _

from accounts.models import User
from core.variables import NAME, looks_secret, parse_lines, validate
from jobs.planning import Finding, error
from jobs.web.wizard.job_form import PasteForm, VariableForm
from jobs.web.wizard.sealing import seal, unseal
from jobs.web.wizard.section import add_row

# In place of a sealed value. draft.js knows both.
INHERITED = "inherited"  # The cloned job has it.
DROPPED = "dropped"  # It was typed, but a browser's storage keeps no secret.


class Variables:
    def __init__(self, user: User, values: QueryDict, name: str, takes_secrets: bool = False) -> None:
        self.user, self.values, self.name, self.takes_secrets = user, values, name, takes_secrets
        self.paste = PasteForm(values, f"{name}_paste")
        self.take_pasted_lines()
        self.rows = VariableForm.rows(values, name)
        self.new_row = VariableForm(values, f"{name}.__key__")
        for row in self.rows:
            self.seal(row)

    @staticmethod
    def fill(values: QueryDict, name: str, variables: Mapping[str, object], secret: bool = False) -> None:
        for variable, value in variables.items():
            row = {"name": variable, "value": value, "secret": secret}
            VariableForm.fill(values, add_row(values, name), row)

    def take_pasted_lines(self) -> None:
        text = self.paste.data.get(self.paste.add_prefix("lines"), "")
        if not text:
            return
        listed = {row.text("name"): row.prefix for row in VariableForm.rows(self.values, self.name)}
        try:
            pasted = parse_lines(text)
            validate(dict.fromkeys([*filter(NAME.fullmatch, listed), *pasted], ""))  # Their number together.
        except ValidationError as problem:
            self.paste.show("lines", Finding("", problem.messages[0]))
            return
        self.paste.set("lines", "")
        for name, value in pasted.items():
            prefix = listed.get(name) or add_row(self.values, self.name)
            secret = self.takes_secrets and value and looks_secret(name)
            VariableForm.fill(self.values, prefix, {"name": name, "value": value, "secret": secret or None})

    def seal(self, row: VariableForm) -> None:
        if row.text("secret") and (value := row.data.get(row.add_prefix("value"))):
            row.set("sealed", seal(self.user, value))
            row.set("value", "")

    def describe_secrets(self, inherited: Collection[str]) -> None:
        """Say in each secret's empty input whether it has a value."""
        for row in self.rows:
            if row.text("secret"):
                if row.text("sealed") in ("", INHERITED):
                    row.set("sealed", INHERITED if row.text("name") in inherited else "")
                kept = row.text("sealed") not in ("", DROPPED)
                words = _("Kept secret. Type to replace it.") if kept else _("Enter the secret value")
                row.fields["value"].widget.attrs["placeholder"] = words

    def read(self) -> tuple[dict[str, str], dict[str, str | None]]:
        """Return the plain variables, and the secret ones. A secret that was not typed has the value None."""
        plain: dict[str, str] = {}
        secret: dict[str, str | None] = {}
        for row in self.rows:
            name, value = row.text("name"), row.part()["value"]
            if name in plain or name in secret:
                row.show("name", error("", _("%(name)s is in the list twice."), name=name))
            elif not name:
                if value.strip() or row.text("sealed"):
                    row.show("name", error("", _("Give this variable a name, or remove it.")))
            elif row.text("secret"):
                secret[name] = unseal(self.user, row.text("sealed"))
                # Or a clone would fall back on the value that this one was meant to replace.
                if secret[name] is None and row.text("sealed") not in ("", INHERITED):
                    row.show("value", error("", _("Enter the value of %(name)s."), name=name))
            elif row.text("sealed") and not value:
                row.show(
                    "value",
                    error("", _("A secret is never shown again. Type the value, or leave it secret.")),
                )
            else:
                plain[name] = value
        return plain, secret
