"""The library's asyncio transport, set up for a thousand long streams."""

from collections.abc import Sequence

import aiohttp
from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from kubernetes.client.rest import should_bypass_proxies

from pools.kube import errors
from pools.kube.credentials import Session

READ_BYTES = 16 * 1024  # The default of 2 MB a stream costs hundreds of MB over a thousand streams.


class Transport(RESTClientObject):
    def __init__(self, session: Session) -> None:
        loaded, configuration = session.client.configuration, Configuration()
        configuration.tls_server_name = loaded.tls_server_name
        direct = should_bypass_proxies(loaded.host, loaded.no_proxy or "")
        configuration.proxy = None if direct else loaded.proxy
        configuration.connection_pool_maxsize = 0  # Otherwise the 101st stream waits for ever.
        configuration.client_session_kwargs = {
            "read_bufsize": READ_BYTES,
            "trust_env": False,
            "middlewares": [_raise_for_status],
        }
        super().__init__(configuration)
        self.ssl_context = session.tls

    async def websocket(
        self, url: str, headers: dict[str, str], protocols: Sequence[str], heartbeat: float | None
    ) -> aiohttp.ClientWebSocketResponse:
        # The library's WsApiClient would ignore the kubeconfig's proxy and TLS server name.
        if self.pool_manager is None:
            self.pool_manager = self._create_pool_manager()
        return await self.pool_manager.ws_connect(
            url,
            headers=headers,
            protocols=protocols,
            heartbeat=heartbeat,
            proxy=self.proxy,
            server_hostname=self.configuration.tls_server_name,
        )


async def _raise_for_status(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Raise before aiohttp would follow a redirect, or drop the body of a refused WebSocket upgrade."""
    response = await send(request)
    if response.status >= 300:
        async with response:
            retry_after = response.headers.get("Retry-After", "")
            raise errors.from_response(response.status, await response.read(), retry_after)
    return response
