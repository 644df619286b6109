import pytest
from cryptography.fernet import Fernet
from django.core.exceptions import ValidationError
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.models import AuditEntry, Workspace
from accounts.variables import MASK, format_lines, parse_lines
from tests.factories import api_client

SETTINGS = "/workspaces/vision/settings/"


def test_pasted_lines_are_read_as_people_write_them():
    text = "\ufeff# proxy\r\nexport A = \"x y\" \r\n\r\n  B=a=b#c\rC=\nD='$$'\nA=x y\n"
    assert parse_lines(text) == {"A": "x y", "B": "a=b#c", "C": "", "D": "$$"}


@pytest.mark.parametrize("text", ["A=1\nhf_pasted", "A=1\n1B=hf_pasted", "A=1\nA=hf_pasted"])
def test_a_bad_line_is_named_by_number_and_not_repeated(text):
    with pytest.raises(ValidationError, match="Line 2") as refusal:
        parse_lines(text)
    assert "hf_pasted" not in str(refusal.value)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.dictionaries(st.sampled_from(["A", "export", "_b1"]), st.text(" \t'\"=#a图\u2028")))
def test_formatted_variables_are_read_back_unchanged(variables):
    assert parse_lines(format_lines(variables)) == variables


def test_the_form_keeps_masked_secrets_and_takes_new_ones(client, lead, vision):
    client.force_login(lead)
    client.post(SETTINGS, {"secret_env": f"HF_TOKEN={MASK}\r\nWANDB=hf_typed"})
    assert Workspace.objects.get().secret_env == {"HF_TOKEN": "hf_stored", "WANDB": "hf_typed"}
    client.post(SETTINGS, {"secret_env": f"WANDB={MASK}"})
    assert Workspace.objects.get().secret_env == {"WANDB": "hf_typed"}


@pytest.mark.parametrize("line", [f"RENAMED={MASK}", f"HF_TOKEN={MASK}x", "HF_TOKEN="])
def test_dots_or_nothing_are_never_stored_as_a_secret(client, lead, line):
    client.force_login(lead)
    assert list(client.post(SETTINGS, {"secret_env": line}).context["form"].errors) == ["secret_env"]


def test_no_secret_is_in_a_page_a_reply_the_audit_log_or_the_database(client, lead):
    client.force_login(lead)
    refused = client.post(SETTINGS, {"env": "oops", "secret_env": f"HF_TOKEN={MASK}\nNEW=hf_typed"})
    assert f"HF_TOKEN={MASK}\nNEW=<" in refused.text
    reply = api_client(lead).patch(
        "/api/v1/workspaces/vision/", {"secret_env": {"HF_TOKEN": None, "B": "hf_sent"}}
    )
    assert reply.json()["secret_env"] == {"HF_TOKEN": None, "B": None}
    assert Workspace.objects.get().secret_env == {"HF_TOKEN": "hf_stored", "B": "hf_sent"}
    with connection.cursor() as cursor:
        cursor.execute("select secret_env from accounts_workspace")
        seen = [refused.text, cursor.fetchall(), list(AuditEntry.objects.values())]
    seen += [client.get(url).text for url in (SETTINGS, "/workspaces/vision/")]
    assert not [secret for secret in ("hf_stored", "hf_typed", "hf_sent") if secret in str(seen)]


def test_a_new_first_key_still_reads_old_values_and_encrypts_new_ones(vision, settings):
    new_key = Fernet.generate_key().decode()
    settings.ENCRYPTION_KEYS = [new_key, *settings.ENCRYPTION_KEYS]
    Workspace.objects.get().save()
    settings.ENCRYPTION_KEYS = [new_key]
    assert Workspace.objects.get().secret_env == {"HF_TOKEN": "hf_stored"}
