"""One commit of a git repository, the same in every instance."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

from . import FetchError, say
from . import gettext_noop as _

HASH = re.compile(r"[0-9a-fA-F]{4,40}")
NO_SUCH_REF = re.compile(r"couldn't find remote ref|not our ref|unadvertised object")
NOT_SIGNED_IN = re.compile(r"Authentication failed|could not read Username|returned error: 40[13]")
UNTRUSTED = re.compile(r"certificate verification failed|SSL certificate (problem|OpenSSL verify)")
# The token goes from the environment straight to git, and into no file or command line.
HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$CODE_USERNAME" "$CODE_TOKEN"; }; f"""


class GitError(Exception):
    pass


class Repository:
    def __init__(self, folder: Path, url: str) -> None:
        self.folder, self.url = folder, url
        settings = {"credential.helper": "", "http.lowSpeedLimit": "1", "http.lowSpeedTime": "120"}
        if os.environ.get("CODE_TOKEN"):
            # For this server alone: a submodule or a redirect may lead elsewhere.
            settings[f"credential.{urlsplit(url).scheme}://{urlsplit(url).netloc}.helper"] = HELPER
        self.program = ["git", *(word for pair in settings.items() for word in ("-c", "=".join(pair)))]
        self.env = os.environ | {
            "GIT_ALLOW_PROTOCOL": "http:https:git",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_TERMINAL_PROMPT": "0",
            "LC_ALL": "C",
        }

    def git(self, *arguments: str) -> str:
        argv = [*self.program, *arguments]
        done = subprocess.run(
            argv, cwd=self.folder, env=self.env, capture_output=True, encoding="utf-8", errors="replace"
        )
        if done.returncode:
            raise GitError(" ".join(done.stderr.split())[-400:])
        return done.stdout.strip()

    def check_out(self, ref: str) -> str:
        self.git("init", "--quiet")
        self.git("remote", "add", "--", "origin", self.url)
        self.git("checkout", "--quiet", "--detach", self.fetch(ref))
        if (self.folder / ".gitmodules").exists():
            say("Fetching submodules")
            self.git("submodule", "update", "--quiet", "--init", "--recursive")
        attributes = self.folder / ".gitattributes"
        if attributes.is_file() and not attributes.is_symlink() and b"filter=lfs" in attributes.read_bytes():
            say("Files kept in Git LFS arrive as pointers, without their content.")
        return self.git("rev-parse", "HEAD")

    def fetch(self, ref: str) -> str:
        """Fetch a ref, and return the name by which its commit is then known."""
        try:
            self.git("fetch", "--quiet", "--depth=1", "--", "origin", ref)
        except GitError as error:
            if "does not support shallow" in str(error):
                self.git("fetch", "--quiet", "--", "origin", ref)
            elif HASH.fullmatch(ref) and NO_SUCH_REF.search(str(error)):
                return self.find_in_history(ref)
            else:
                raise
        return "FETCH_HEAD"

    def find_in_history(self, commit: str) -> str:
        # Servers take no abbreviated hash, and old ones no hash at all.
        self.git("fetch", "--quiet", "--tags", "origin")
        try:
            return self.git("rev-parse", "--verify", f"{commit}^{{commit}}")
        except GitError:
            raise GitError("couldn't find remote ref") from None


def fetch_repository(folder: Path) -> str:
    if not shutil.which("git"):
        raise FetchError(_("git is not installed on the machine that fetches the code."))
    url, ref = os.environ["CODE_ADDRESS"], agreed_commit() or os.environ["CODE_REF"] or "HEAD"
    say(f"Fetching {ref} from {url}")
    try:
        commit = Repository(folder, url).check_out(ref)
    except GitError as error:
        raise explain(str(error), url, ref) from error
    say(f"Checked out commit {commit}.")
    return commit


def agreed_commit() -> str:
    """Wait for the commit that the first instance chose, since a branch may move meanwhile.

    That instance gets an empty string.
    """
    resolver = os.environ.get("CODE_RESOLVER")
    if resolver in (None, os.environ["KUBERNETES_POD_NAME"]):
        return ""
    say(f"Waiting for {resolver} to pick the commit")
    note = Path(os.environ["CODE_COMMIT_FILE"])
    while not (note.exists() and (commit := note.read_text().strip())):
        time.sleep(0.2)
    return commit


def explain(complaint: str, url: str, ref: str) -> FetchError:
    token = os.environ.get("CODE_TOKEN_NAME")
    if "submodule" in complaint:
        sentence = _("A submodule of %(url)s cannot be fetched: %(complaint)s")
    elif UNTRUSTED.search(complaint):
        sentence = _(
            "The certificate of %(url)s is not trusted. If it is from a private authority, "
            "ask a site admin to add that to the console. git says: %(complaint)s"
        )
    elif NO_SUCH_REF.search(complaint):
        sentence = _("The repository %(url)s has no branch, tag or commit “%(ref)s”.")
    elif NOT_SIGNED_IN.search(complaint) and token:
        sentence = _("%(url)s refused the git token “%(token)s”. It may have expired, or lack read access.")
    elif NOT_SIGNED_IN.search(complaint):
        sentence = _(
            "The repository %(url)s is private or does not exist. For a private one, choose a git token."
        )
    else:
        sentence = _("git cannot fetch %(url)s: %(complaint)s")
    return FetchError(sentence, url=url, ref=ref, token=token, complaint=complaint)
