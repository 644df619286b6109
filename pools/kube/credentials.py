"""One client configuration per set of credentials; the library's shared default is never touched."""

import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import orjson
import yaml
from django.conf import settings
from django.utils.translation import gettext as _
from kubernetes import config as loaders
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject

from pools.kube.errors import Unreachable

if TYPE_CHECKING:
    from pools.models import Pool

CONNECTIONS = 32
RELOAD_SECONDS = 300


@dataclass(frozen=True)
class Credentials:
    source: str
    kubeconfig: str
    file_name: str

    @classmethod
    def of(cls, pool: "Pool") -> "Credentials":
        return cls(pool.credentials, pool.kubeconfig, pool.kubeconfig_file)

    @property
    def may_block(self) -> bool:
        """Whether using them can run an exec plugin."""
        return self.source == "file"

    def client(self) -> RESTClientObject:
        # The operator may replace a file at any time, so it is read again now and then.
        period = int(time.monotonic() // RELOAD_SECONDS) if self.source == "file" else 0
        try:
            return _client(self, period)
        except (loaders.ConfigException, yaml.YAMLError, OSError, ValueError, TypeError, KeyError) as error:
            # A parser's message quotes the file, and with it the secrets.
            cause = error if isinstance(error, loaders.ConfigException) else type(error).__name__
            raise Unreachable(_("The credentials cannot be loaded: %(cause)s") % {"cause": cause}) from error


def placed_files() -> list[str]:
    """Names of the kubeconfig files that the server's operator has put in place."""
    return sorted(path.name for path in placed_folder().glob("[!.]*") if path.is_file())


def placed_folder() -> Path:
    return settings.DATA_DIR / "kubeconfigs"


def headers(configuration: Configuration) -> dict[str, str]:
    token = configuration.get_api_key_with_prefix("BearerToken")
    common = {"Accept": "application/json, */*", "User-Agent": "trainshed"}
    return common | {"Authorization": token.strip()} if token else common


@lru_cache(maxsize=128)
def _client(credentials: Credentials, _period: int) -> RESTClientObject:
    # No retries: callers have deadlines of their own, and this also stops redirects being followed.
    configuration = Configuration(retries=False, connection_pool_maxsize=CONNECTIONS)
    configuration.keep_alive = True
    if credentials.source == "in_cluster":
        loaders.load_incluster_config(configuration)
    elif credentials.source == "file":
        path = placed_folder() / credentials.file_name
        loaders.load_kube_config(str(path), client_configuration=configuration, persist_config=False)
    else:
        document = orjson.loads(credentials.kubeconfig)
        loaders.load_kube_config_from_dict(document, client_configuration=configuration, persist_config=False)
    return RESTClientObject(configuration)
