"""An OpenID Connect provider on loopback that signs in whoever `claims` describes, without asking."""

import base64
import hashlib
import html
import json
import secrets
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT_ID, CLIENT_SECRET = "console", "a secret of the client's that is long enough"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.claims, self.audience, self.down = {}, CLIENT_ID, False
        self.challenge, self.scope = None, ""
        self.scopes, self.refresh_token = ["openid"], None  # None: it was revoked, or never issued.
        self.onward = None  # Another provider, to which this one sends the browser first.


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, asked = self.server, urlsplit(self.path)
        query = dict(parse_qsl(asked.query))
        if provider.down:
            self.reply(503)
        elif asked.path == "/authorize":
            provider.challenge, provider.scope = query["code_challenge"], query["scope"]
            back = f"{query['redirect_uri']}?{urlencode({'code': 'once', 'state': query['state']})}"
            onward = provider.onward and f"{provider.onward.url}/ask?{urlencode({'back': back})}"
            self.reply(302, Location=onward or back)
        elif asked.path == "/ask":
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<a href="{html.escape(query["back"])}">It is me</a>'.encode())
        elif asked.path == "/userinfo":
            self.reply(200, {name: value for name, value in provider.claims.items() if name != "groups"})
        else:
            paths = {
                "authorization_endpoint": "/authorize",
                "token_endpoint": "/token",
                "userinfo_endpoint": "/userinfo",
            }
            paths |= {"issuer": "", "jwks_uri": "/keys"}
            addresses = {name: provider.url + path for name, path in paths.items()}
            self.reply(200, addresses | {"scopes_supported": provider.scopes})

    def do_POST(self):
        provider = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if form["grant_type"] == "refresh_token":
            valid = form["refresh_token"] == provider.refresh_token
        else:
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            valid = proof.decode().rstrip("=") == provider.challenge
        if form["client_secret"] != CLIENT_SECRET or not valid:
            self.reply(400, {"error": "invalid_grant"})
            return
        claims = provider.claims | {
            "iss": provider.url,
            "aud": provider.audience,
            "exp": int(time.time()) + 24 * 3600,
        }
        tokens = {"access_token": "access", "id_token": jwt.encode(claims, CLIENT_SECRET)}
        if "offline_access" in provider.scope:
            tokens["refresh_token"] = provider.refresh_token = secrets.token_hex()  # Each works once.
        self.reply(200, tokens)

    def reply(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_args):
        pass
