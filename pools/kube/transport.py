"""Connections to an API server, set up for thousands of long streams.

The Kubernetes library's own asyncio client reads the system's authorities for each new client, which takes
30 ms, and its WebSockets ignore the kubeconfig's proxy and TLS server name.
"""

from collections.abc import Sequence

import aiohttp
from kubernetes.client.rest import should_bypass_proxies

from pools.kube import errors
from pools.kube.credentials import Session

READ_BYTES = 16 * 1024


class Transport:
    def __init__(self, session: Session) -> None:
        loaded = session.client.configuration
        direct = should_bypass_proxies(loaded.host, loaded.no_proxy or "")
        self._server_name = loaded.tls_server_name or None
        self._http = aiohttp.ClientSession(
            # With the usual limit, the 101st stream would wait for ever.
            connector=aiohttp.TCPConnector(limit=0, ssl=session.tls),
            proxy=None if direct else loaded.proxy or None,
            read_bufsize=READ_BYTES,
            middlewares=[_raise_for_status],
        )

    async def close(self) -> None:
        await self._http.close()

    async def get(
        self, url: str, headers: dict[str, str], timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        return await self._http.get(url, headers=headers, timeout=timeout, server_hostname=self._server_name)

    async def websocket(
        self, url: str, headers: dict[str, str], protocols: Sequence[str], heartbeat: float | None
    ) -> aiohttp.ClientWebSocketResponse:
        return await self._http.ws_connect(
            url, headers=headers, protocols=protocols, heartbeat=heartbeat, server_hostname=self._server_name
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
