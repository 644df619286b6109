import selectors
import socket
import threading
from contextlib import suppress


class TcpProxy:
    """Forwards a port on 127.0.0.1 to a server, so that a test can cut one client off from it."""

    def __init__(self, host, port):
        self._target = (host, port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = set()
        self._refusing = False
        self._flowing = threading.Event()
        self._flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Ends every connection, and each new one at once."""
        self._refusing = True
        for connection in list(self._sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._flowing.set()

    def freeze(self):
        """Keeps connections open and passes nothing, as a lost route does."""
        self._flowing.clear()

    def restore(self):
        self._refusing = False
        self._flowing.set()

    def close(self):
        self.cut()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._forward, args=[client], daemon=True).start()

    def _forward(self, client):
        with (
            suppress(OSError),
            client,
            socket.create_connection(self._target) as server,
            selectors.DefaultSelector() as selector,
        ):
            self._sockets.add(client)
            selector.register(client, selectors.EVENT_READ, server)
            selector.register(server, selectors.EVENT_READ, client)
            while not self._refusing:
                for source, _ in selector.select():
                    self._flowing.wait()
                    if not (data := source.fileobj.recv(65536)):
                        return
                    source.data.sendall(data)
