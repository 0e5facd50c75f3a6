"""A loopback bucket that answers as Amazon documents for roles with few permissions and for Object Lock."""

import base64
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from learnmart.errors import UnavailableError
from learnmart.market.backends import open_stored
from tests.harness.markets import submission

pytestmark = pytest.mark.slow  # each test starts a boto3 session


class Bucket(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        if "put" not in self.server.allowed:
            return self.refuse()
        if self.headers["Content-MD5"] != base64.b64encode(hashlib.md5(content).digest()).decode():
            return self.answer(400, b"<Error><Code>InvalidRequest</Code></Error>")
        self.server.objects[self.path] = content
        return self.answer(200, b"")

    def do_GET(self):
        objects, allowed = self.server.objects, self.server.allowed
        if (prefix := parse_qs(urlsplit(self.path).query).get("prefix")) and "list prefix" in allowed:
            entry = "<Contents><Key>{}</Key><LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
            keys = [key.removeprefix("/models/") for key in objects]
            entries = "".join(entry.format(key) for key in keys if key.startswith(prefix[0]))
            return self.answer(200, f"<ListBucketResult>{entries}</ListBucketResult>".encode())
        if self.path in objects and "get" in allowed:
            return self.answer(200, objects[self.path])
        return self.refuse()

    do_HEAD = do_GET

    def refuse(self):
        self.answer(403, f"<Error><Code>{self.server.refusal}</Code></Error>".encode())

    def answer(self, status, content):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.objects, server.allowed, server.refusal = {}, {"get", "put"}, "AccessDenied"
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "tests")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setattr("boto3.DEFAULT_SESSION", None)  # which keeps the first credentials that it finds
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.market = open_stored(tmp_path / "market", "s3://models/market")
        yield server
        server.market.close()
        server.shutdown()


def test_a_role_that_cannot_list_publishes_into_a_locked_bucket(bucket):
    bucket.market.check_health()
    listing = bucket.market.publish(submission("acme/x"))
    with bucket.market.blobs.open(listing.manifest) as stream:
        assert hashlib.sha256(stream.read()).hexdigest() == listing.manifest
    with pytest.raises(UnavailableError, match="Allow the role s3:ListBucket"):
        bucket.market.verify()


def test_a_role_that_lists_only_its_prefix_tells_missing_from_forbidden(bucket):
    bucket.allowed.add("list prefix")
    listing = bucket.market.publish(submission("acme/x"))
    assert bucket.market.verify().problems == ()
    bucket.allowed.remove("get")
    for read in (bucket.market.blobs.open, bucket.market.blobs.has):
        assert not read("0" * 64)
        with pytest.raises(UnavailableError, match="Allow the role s3:GetObject"):
            read(listing.manifest)


@pytest.mark.parametrize(("allowed", "lacking"), [("put", "s3:GetObject"), ("get", "s3:PutObject")])
def test_a_publish_names_the_permission_that_it_lacks(bucket, allowed, lacking):
    bucket.allowed = {allowed}
    with pytest.raises(UnavailableError, match=lacking):
        bucket.market.publish(submission("acme/x"))


def test_wrong_settings_are_not_taken_for_missing_blobs(bucket, tmp_path, monkeypatch):
    bucket.refusal = "SignatureDoesNotMatch"
    for read in (bucket.market.blobs.open, bucket.market.blobs.has):
        with pytest.raises(UnavailableError, match="SignatureDoesNotMatch"):
            read("0" * 64)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "127.0.0.1:9")
    with pytest.raises(UnavailableError, match="Invalid endpoint"):
        open_stored(tmp_path / "other", "s3://models/market")
