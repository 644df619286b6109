"""A job's web program, in the standard library alone so that any image with Python runs it."""

import base64
import hashlib
import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # RFC 6455
PAGE = b"""<!doctype html><title>Demo</title><output></output><script>
const socket = new WebSocket(`ws://${location.host}/socket`);
socket.onopen = () => socket.send("there and back");
socket.onmessage = (event) => { document.querySelector("output").textContent = event.data; };
</script>"""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if "Sec-WebSocket-Key" in self.headers:
            self.accept_socket()
            if self.path == "/leave":
                self.wfile.write(b"\x88\x05" + (4321).to_bytes(2, "big") + b"bye")
            else:
                self.echo_frames()
        elif self.path == "/":
            self.reply(PAGE, ("Content-Type", "text/html"))
        elif self.path == "/cookies":
            cookies = ("own=1; Domain=localhost", "trainshed_session=x; Domain=localhost", "trainshed_port=x")
            self.reply(b"", *(("Set-Cookie", each) for each in cookies))
        elif self.path in ("/endless", "/half"):
            self.stream()
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.reply(json.dumps({"path": self.path, "headers": headers}).encode())

    def do_POST(self):
        self.reply(self.rfile.read(int(self.headers["Content-Length"])))

    def reply(self, body, *headers):
        self.send_response(200)
        for header in (("Content-Length", str(len(body))), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def stream(self):
        self.close_connection = True
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\ntick\n\r\n")
        while self.path == "/endless":
            time.sleep(0.2)
            self.wfile.write(b"5\r\ntick\n\r\n")

    def accept_socket(self):
        self.close_connection = True
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode()).digest()
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest).decode())
        self.end_headers()

    def echo_frames(self):
        while head := self.rfile.read(2):
            short = head[1] & 127
            long = self.rfile.read({126: 2, 127: 8}.get(short, 0))
            mask = self.rfile.read(4)
            masked = self.rfile.read(int.from_bytes(long, "big") if long else short)
            data = bytes(byte ^ mask[place % 4] for place, byte in enumerate(masked))
            self.wfile.write(bytes([head[0], short]) + long + data)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
