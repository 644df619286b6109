"""The fetcher against a real git server."""

from contextlib import closing

import pytest

from jobs.runtime.fetch import FetchError
from jobs.runtime.fetch.git import fetch_repository
from tests.jobs.files.git_server import TOKEN, GitServer


@pytest.fixture
def fetch(tmp_path_factory, monkeypatch):
    def fetch(url, ref="", token=""):
        folder = tmp_path_factory.mktemp("code")
        given = {"ADDRESS": url, "REF": ref, "USERNAME": "me", "TOKEN": token, "TOKEN_NAME": token and "mine"}
        for name, value in given.items():
            monkeypatch.setenv(f"CODE_{name}", value)
        monkeypatch.setenv("KUBERNETES_POD_NAME", "first")
        return fetch_repository(folder), folder

    return fetch


def test_a_branch_a_tag_a_hash_and_a_short_hash_all_give_their_commit(git_server, fetch):
    old = git_server.commit("r", {"说明 一.txt": "old"})
    git_server.git("r", "tag", "--annotate", "--message=Release", "v1")
    git_server.git("r", "branch", "feature/新")
    new = git_server.commit("r", {"说明 一.txt": "new"})
    for ref, wanted in {"": new, "main": new, "v1": old, "feature/新": old, old: old, old[:8]: old}.items():
        commit, folder = fetch(f"{git_server.url}/r", ref)
        assert (commit, (folder / "说明 一.txt").read_text()) == (wanted, "new" if wanted == new else "old")


def test_each_failure_names_its_cause(git_server, fetch):
    for name in ("r", "private"):
        git_server.commit(name, {"a": ""})
    for arguments, message in [
        (("/r", "mian"), "has no branch, tag or commit “mian”"),
        (("/r", "abcdef12"), "has no branch, tag or commit “abcdef12”"),
        (("/r", "a" * 40), "has no branch, tag or commit “aaaa"),
        (("/nothing",), "nothing/' not found"),
        (("/private",), "is private or does not exist"),
        (("/private", "", "expired"), "refused the git token “mine”"),
    ]:
        with pytest.raises(FetchError, match=message):
            fetch(git_server.url + arguments[0], *arguments[1:])


def test_a_token_opens_submodules_of_its_server_goes_to_no_other_and_is_left_in_no_file(
    git_server, fetch, tmp_path
):
    def add_submodule(url, commit):
        git_server.git("private", "update-index", "--add", "--cacheinfo", f"160000,{commit},lib")
        git_server.commit("private", {".gitmodules": f'[submodule "lib"]\npath = lib\nurl = {url}\n'})

    git_server.commit("private", {"a": ""})
    add_submodule("../private-lib", git_server.commit("private-lib", {"lib.py": "shared"}))
    _, folder = fetch(f"{git_server.url}/private", token=TOKEN)
    assert (folder / "lib/lib.py").read_text() == "shared"
    assert not [path for path in folder.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]

    with closing(GitServer(tmp_path)) as other:
        add_submodule(f"{other.url}/private-lib", other.commit("private-lib", {"lib.py": ""}))
        with pytest.raises(FetchError, match="A submodule"):
            fetch(f"{git_server.url}/private", token=TOKEN)
        assert other.passwords == {""}
