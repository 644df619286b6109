import pytest
from cryptography.fernet import Fernet
from django.core.exceptions import ValidationError
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.models import AuditEntry, Workspace
from core.variables import MASK, format_lines, parse_lines
from tests.factories import api_client

SETTINGS = "/workspaces/vision/settings/"


def test_pasted_lines_are_read_as_people_write_them():
    text = "\ufeff# proxy\r\nexport A = \"x y\" \r\n\r\n  B=a=b#c\rC=\nD='$$'\nA=x y\n"
    assert parse_lines(text) == {"A": "x y", "B": "a=b#c", "C": "", "D": "$$"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("export NCCL_IB_TC=106      # 指定NCCL使用的交换机通道 ", {"NCCL_IB_TC": "106"}),
        ("A=1\u3000# it's one\nB=2 # it's two", {"A": "1", "B": "2"}),
        ('A="a b" # c', {"A": "a b"}),
        ("A='a # b' # \"c\"", {"A": "a # b"}),
        ("export A=1 b=2", {"A": "1", "b": "2"}),
        ("A=1 B='2 3'", {"A": "1", "B": "2 3"}),
        ("export A=1; export B=2 && export C=3;", {"A": "1", "B": "2", "C": "3"}),
        ("export A=1 \\\r\n  B=2", {"A": "1", "B": "2"}),
        ('declare -x A="say \\"hi\\" \\$1"', {"A": 'say "hi" $1'}),
        ("export A=a\\ b'c'\"$D\"", {"A": "a bc$D"}),
        ("export A= # none\nB= # none\nC=#fff", {"A": "", "B": "", "C": "#fff"}),
        ('A="one\n\n# two\n"\nB=2', {"A": "one\n\n# two\n", "B": "2"}),
        ("ARGS=lr=1 epochs=2 # mine", {"ARGS": "lr=1 epochs=2"}),
        ("A=it's\nB=that's", {"A": "it's", "B": "that's"}),
        ('A={"a": "b #c"}\nB="{"a":1}"', {"A": '{"a": "b #c"}', "B": '{"a":1}'}),
        ("A=C:\\data\nB=a;b&c", {"A": "C:\\data", "B": "a;b&c"}),
        ("export A=http://h/?a=1&b=2", {"A": "http://h/?a=1&b=2"}),
        ("export A='$(date)' # $(date)", {"A": "$(date)"}),
    ],
)
def test_lines_from_a_script_or_an_env_file_give_the_values_that_were_meant(text, expected):
    assert parse_lines(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        'A=1\nB="hf_pasted',
        "A=1\nexport B=$(cat hf_pasted)",
        'A=1\nexport B="`hf_pasted`"',
        "A=1\nhf_pasted",
        "A=1\n1B=hf_pasted",
        "A=1\nA=hf_pasted",
    ],
)
def test_a_bad_line_is_named_by_number_and_not_repeated(text):
    with pytest.raises(ValidationError, match="Line 2") as refusal:
        parse_lines(text)
    assert "hf_pasted" not in str(refusal.value)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.dictionaries(st.sampled_from(["A", "export", "_b1"]), st.text(" \t\n'\"=#aB;&\\$图\u2028")))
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
