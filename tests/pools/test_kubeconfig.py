import base64
import json
from datetime import UTC, datetime

import pytest
import yaml
from django.core.exceptions import ValidationError
from hypothesis import given, settings
from hypothesis import strategies as st

from pools.kubeconfig import PLUGIN_REFUSED, expiry, read_kubeconfig
from tests.pools.certificates import as_user, self_signed
from tests.pools.factories import kubeconfig

CLEAN = yaml.safe_dump(json.loads(kubeconfig(namespace="team")))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        f"---\n{CLEAN}\n\n---\n",
        CLEAN.replace("  ", "\xa0\xa0"),
        CLEAN.replace("current-context: c\n", ""),
        CLEAN.replace("https://", ""),
        json.dumps(yaml.safe_load(CLEAN), indent="\t"),
    ],
)
def test_a_kubeconfig_reads_the_same_however_it_was_saved(text):
    assert read_kubeconfig(text) == read_kubeconfig(CLEAN)
    assert read_kubeconfig(text).namespace == "team"


def test_only_the_current_context_is_kept():
    document = json.loads(kubeconfig(extensions=[{"name": "unwanted"}]))
    document["users"].append(
        {"name": "other", "user": {"token": "unwanted", "exec": {"command": "unwanted"}}}
    )
    assert "unwanted" not in read_kubeconfig(json.dumps(document)).text


@pytest.mark.parametrize("plugin", ["exec", "auth-provider"])
def test_an_upload_may_not_run_a_program(plugin):
    with pytest.raises(ValidationError, match="RBAC manifest") as refusal:
        read_kubeconfig(kubeconfig(user={"token": "t", plugin: {"command": "aws"}}))
    assert refusal.value.code == PLUGIN_REFUSED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (kubeconfig(user={"tokenFile": "token"}), "“tokenFile” names a file"),
        (kubeconfig(user={"client-key": "k", "client-certificate": "c"}), "names a file"),
        (kubeconfig(**{"certificate-authority": "ca.crt"}), "--flatten"),
        (kubeconfig(**{"certificate-authority-data": "DATA+OMITTED"}), "blanked out"),
        (kubeconfig(user={"token": "REDACTED"}), "blanked out"),
        (kubeconfig(user={"token": "a\nX-Header: b"}), "“token”"),
        (kubeconfig(user={"token": "t", "as": "root"}), "impersonates"),
        (kubeconfig(user={"other": 1}), "neither a token nor"),
        (kubeconfig(user=as_user(*self_signed(days=-1))), "expired on"),
        (kubeconfig(user=as_user(self_signed()[0], self_signed()[1])), "does not belong"),
        (kubeconfig(server="ftp://host"), "“server”"),
        (kubeconfig(server="https://host:port"), "“server”"),
        (kubeconfig(server=""), "“server”"),
        (CLEAN.replace("current-context: c", "current-context: gone"), "context “gone”"),
        (CLEAN + "\n---\n" + CLEAN, "several YAML documents"),
        ("kind: Pod", "not a kubeconfig"),
        ("", "not a kubeconfig"),
        ("a: 1\nb: [very-secret-token\nc: 2", "line 3"),
        ("a: \0", "UTF-8"),
        ("[" * 40 + "]" * 40, "nested more than"),
        ("a: &a [1]\nb: [" + "*a, " * 21 + "]", "aliases"),
        ("#" * 1_000_001, "longer than"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_kubeconfig_is_refused_with_its_cause_and_without_its_secrets(text, cause):
    with pytest.raises(ValidationError, match=cause) as refusal:
        read_kubeconfig(text)
    assert "very-secret-token" not in str(refusal.value)


KEYS = st.sampled_from(["name", "cluster", "user", "context", "server", "token", "client-key-data"])
ANYTHING = st.recursive(
    st.none() | st.integers() | st.sampled_from(["c", "k", "u", "é", "https://h"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.sampled_from(["clusters", "users", "contexts", "current-context"]), ANYTHING)
def test_any_shape_in_a_section_is_read_or_refused(section, value):
    try:
        kept = read_kubeconfig(json.dumps(json.loads(kubeconfig()) | {section: value}))
    except ValidationError as refusal:
        assert refusal.messages[0].endswith(".")
    else:
        assert json.loads(kept.text)["current-context"] == "pool"


def test_credentials_tell_when_they_expire():
    claims = base64.urlsafe_b64encode(b'{"exp": 2000000000}').decode().rstrip("=")
    token = read_kubeconfig(kubeconfig(user={"token": f"head.{claims}.signature"}))
    assert expiry(token.text) == datetime.fromtimestamp(2_000_000_000, UTC)
    assert expiry(read_kubeconfig(kubeconfig(user=as_user(*self_signed()))).text) > datetime.now(UTC)
    assert expiry(read_kubeconfig(CLEAN).text) is None
