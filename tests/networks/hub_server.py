"""A stand-in for the Hub on a loopback port, which serves one folder as `acme/tiny`."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "0123456789" * 4


@contextmanager
def serving(folder):
    """Yields the server. It lists its `requests`; set its `fault` to a status, or to "silence"."""
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(f"{self.command} {self.path}")
            if server.fault == "silence":
                closing.wait()
                return
            path, content, status = self.path.partition("?")[0], b"", 200
            known = ("", "/revision/main", f"/revision/{COMMIT}")
            files = {each.name: each for each in folder.iterdir() if each.is_file()}
            place, _, name = path.rpartition("/")
            if path.removeprefix("/api/models/acme/tiny") in known:
                content = json.dumps({"id": "acme/tiny", "sha": COMMIT}).encode()
            elif path == f"/api/models/acme/tiny/tree/{COMMIT}":
                listed = ({"path": name, "size": file.stat().st_size} for name, file in files.items())
                content = json.dumps([each | {"type": "file", "oid": COMMIT} for each in listed]).encode()
            elif place.removeprefix("/acme/tiny/resolve/") in ("main", COMMIT) and name in files:
                content = files[name].read_bytes()
            else:
                status = 404
            self.send_response(server.fault or status)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.fault = [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            closing.set()
            server.shutdown()
