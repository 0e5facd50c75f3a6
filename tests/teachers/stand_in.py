"""A chat server on loopback that says what a test tells it to, and keeps what it was sent."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def completion(text, steps=None):
    """`steps` has, for each token, its text and the log probability of each choice."""
    tokens = [
        {
            "token": token,
            "logprob": choices[token],
            "top_logprobs": [{"token": other, "logprob": log} for other, log in choices.items()],
        }
        for token, choices in steps or ()
    ]
    choice = {"message": {"role": "assistant", "content": text}, "logprobs": steps and {"content": tokens}}
    return 200, {"choices": [choice], "usage": {"total_tokens": 10}}, {}


def failure(status, message="no", **headers):
    return status, {"error": {"message": message}}, {"retry-after-ms": "1", **headers}


def row_of(body):
    return json.loads(body["messages"][-1]["content"])


@contextmanager
def chat_server():
    """Set `answer` to a function from a request's body to a text, or to a status, a body and headers."""
    seen = SimpleNamespace(bodies=[], headers=[])
    seen.answer = lambda body: "spam" if "win" in row_of(body)["text"] else "ham"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200, {"data": [{"id": "tiny"}, {"id": "huge"}]}, {})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.bodies.append(body)
            seen.headers.append({name.lower(): value for name, value in self.headers.items()})
            answer = seen.answer(body)
            self.reply(*(completion(answer) if isinstance(answer, str) else answer))

        def reply(self, status, body, headers):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        seen.address = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield seen
        finally:
            server.shutdown()
