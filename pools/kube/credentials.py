"""One client configuration per set of credentials; the library's shared default is never touched."""

import shutil
import ssl
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import orjson
import yaml
from django.conf import settings
from kubernetes import config as loaders
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject

from core.languages import gettext as _
from pools.kube.errors import Unreachable

if TYPE_CHECKING:
    from pools.models import Pool

CONNECTIONS = 128  # Kept for each pool. A worker has 16 threads, and each may make 16 requests at once.
RELOAD_SECONDS = 300
_loading = threading.Lock()  # The library shares its temporary files between loads.


@dataclass(frozen=True, repr=False)
class Session:
    """What a request needs."""

    client: RESTClientObject
    tls: ssl.SSLContext
    headers: dict[str, str]

    @property
    def host(self) -> str:
        return self.client.configuration.host


@dataclass(frozen=True, repr=False)
class Credentials:
    source: str
    kubeconfig: str
    file_name: str

    @classmethod
    def of(cls, pool: "Pool") -> "Credentials":
        return cls(pool.credentials, pool.kubeconfig, pool.kubeconfig_file)

    def session(self, timeout: float) -> Session:
        pending = self.begin()
        try:
            return pending.result(timeout)
        except TimeoutError as error:
            pending.cancel()
            raise Unreachable(_("The kubeconfig's exec plugin did not answer in time.")) from error

    def begin(self) -> "Future[Session]":
        """Start loading the credentials.

        A file's exec plugin can hang, so each file has a thread of its own.
        """
        if self.source == "file":
            return _thread_for(self.file_name).submit(self._open)
        ready: Future[Session] = Future()
        with _loading:
            ready.set_result(self._open())
        return ready

    def _open(self) -> Session:
        try:
            client, tls = _load(self, self._version())
            token = client.configuration.get_api_key_with_prefix("BearerToken")
        except Exception as error:  # The library lets through whatever a malformed file causes.
            # A parser's message quotes the file, and with it the secrets.
            cause = error if isinstance(error, loaders.ConfigException) else type(error).__name__
            raise Unreachable(_("The credentials cannot be loaded: %(cause)s") % {"cause": cause}) from error
        headers = {"Accept": "application/json, */*", "User-Agent": "trainshed"}
        return Session(client, tls, headers | {"Authorization": token.strip()} if token else headers)

    def _version(self) -> tuple[float, ...]:
        """Return a value that changes when a file does, and now and then for the files that it names."""
        if self.source != "file":
            return ()
        return (placed_folder() / self.file_name).stat().st_mtime, time.monotonic() // RELOAD_SECONDS


def placed_files() -> list[str]:
    """Return the names of the kubeconfig files that the server's operator has put in place."""
    return sorted(path.name for path in placed_folder().glob("[!.]*") if path.is_file())


def placed_folder() -> Path:
    return settings.DATA_DIR / "kubeconfigs"


@lru_cache(maxsize=128)
def _thread_for(_file_name: str) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "kubeconfig")


@lru_cache(maxsize=128)
def _load(credentials: Credentials, _version: tuple) -> tuple[RESTClientObject, ssl.SSLContext]:
    # No retries: callers have deadlines of their own, and this also stops redirects being followed.
    configuration = Configuration(retries=False, connection_pool_maxsize=CONNECTIONS)
    configuration.keep_alive = True
    # The library writes client keys to files. These last only until the TLS context has read them.
    with tempfile.TemporaryDirectory() as folder:
        options = {"client_configuration": configuration, "persist_config": False, "temp_file_path": folder}
        if credentials.source == "in_cluster":
            loaders.load_incluster_config(configuration)
        elif credentials.source == "file":
            loaders.load_kube_config(str(placed_folder() / credentials.file_name), **options)
        else:
            loaders.load_kube_config_from_dict(orjson.loads(credentials.kubeconfig), **options)
        tls = _tls_context(configuration)
    if credentials.source == "file" and not (configuration.api_key or configuration.cert_file):
        raise loaders.ConfigException(_why_none(placed_folder() / credentials.file_name))
    configuration.ssl_ca_cert = configuration.cert_file = configuration.key_file = None
    client = RESTClientObject(configuration)
    client.pool_manager.connection_pool_kw["ssl_context"] = tls
    return client, tls


def _why_none(file: Path) -> str:
    """Say why a file gave no credentials. The library only logs what went wrong with a plugin."""
    name = loaders.list_kube_config_contexts(str(file))[1]["context"].get("user")
    users = {each["name"]: each["user"] for each in yaml.safe_load(file.read_bytes()).get("users") or []}
    command = users.get(name, {}).get("exec", {}).get("command")
    if command and not shutil.which(file.parent / command if "/" in command else command):
        return _("its exec plugin “%(command)s” is not installed on the server.") % {"command": command}
    return _("there are none. If an exec plugin failed, the server's log says why.")


def _tls_context(configuration: Configuration) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # From Python 3.13 it refuses authorities that kubectl takes.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # kubectl also takes an intermediate authority.
    if configuration.cert_file:
        tls.load_cert_chain(configuration.cert_file, configuration.key_file)
    if not configuration.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    return tls
