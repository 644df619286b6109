"""A webhook and a mail server on loopback."""

import email
import email.policy
import json
import socketserver
import threading
import time
from http.server import BaseHTTPRequestHandler

import pytest


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.requests.append(self)
        time.sleep(self.server.delay)
        self.send_response(self.server.status)
        self.send_header("Location", "/moved")
        self.end_headers()
        self.wfile.write(self.server.answer)

    def log_message(self, *_args):
        pass


class Mail(socketserver.StreamRequestHandler):
    def handle(self):
        recipients = []
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            verb = line[:4].upper()
            if verb == b"RCPT" and self.server.status != 200:
                self.wfile.write(b"%d no\r\n" % self.server.status)
                continue
            if verb == b"RCPT":
                recipients.append(line.decode().partition(":")[2].strip("<>\r\n"))
            elif verb == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                message = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(
                    (recipients, email.message_from_bytes(message, policy=email.policy.default))
                )
            self.wfile.write(b"250 ok\r\n")


def serve(handler, scheme):
    with socketserver.TCPServer(("127.0.0.1", 0), handler) as server:
        server.received, server.status = [], 200
        server.requests, server.delay, server.answer = [], 0, b""
        server.url = f"{scheme}://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def webhook():
    yield from serve(Webhook, "json")


@pytest.fixture
def mail_server():
    yield from serve(Mail, "mailto")
