"""A real git server over HTTP. Repositories whose name starts with "private" need `TOKEN`."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "ghp-very-secret"
SETTINGS = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        password = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).partition(
            b":"
        )[2]
        self.server.passwords.add(password.decode())
        if path.startswith("/private") and password.decode() != TOKEN:
            self.wfile.write(b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')
            return
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        status = reply[8:11] if reply.startswith(b"Status: ") else b"200"
        if b"packfile" in reply:
            self.server.after_fetch()
        length = b"Content-Length: %d\r\n" % len(reply.partition(b"\r\n\r\n")[2])
        self.wfile.write(b"HTTP/1.0 " + status + b" -\r\n" + length + reply)

    do_POST = do_GET


class GitServer(ThreadingHTTPServer):
    def __init__(self, root, host="127.0.0.1", tls=None):
        super().__init__((host, 0), Handler)
        self.root, self.passwords = root, set()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_port}"
        self.after_fetch = lambda: None
        self.committing = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def git(self, repository, *arguments):
        argv = ["git", *SETTINGS, "-C", self.root / repository, *arguments]
        return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, repository, files):
        """Returns the new commit of the branch main."""
        with self.committing:
            folder = self.root / repository
            if not folder.exists():
                folder.mkdir()
                self.git(repository, "init", "--initial-branch=main")
            for name, text in files.items():
                (folder / name).write_text(text)
            self.git(repository, "add", *files)
            self.git(repository, "commit", "--allow-empty", "--message=Change")
            return self.git(repository, "rev-parse", "HEAD")

    def keep_moving(self, repository):
        """From now on the branch has moved again by the time any fetch is answered."""
        self.after_fetch = lambda: self.commit(repository, {"moved": "yes"})

    def close(self):
        self.shutdown()
        self.server_close()
