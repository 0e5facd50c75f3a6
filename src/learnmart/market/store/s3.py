"""Blobs in an S3 bucket. The endpoint and credentials come from the usual AWS settings."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO
from urllib.parse import urlsplit

from learnmart.errors import UnavailableError, require_extra
from learnmart.market.store.blobs import DIGEST

_IN_MEMORY_BYTES = 2**23
# boto3's clients may be shared by threads, but the session that makes them may not.
_CONNECTING = threading.Lock()


class _Absent(Exception):
    pass


class S3Blobs:
    """Blobs under `s3://bucket/prefix`."""

    def __init__(self, url: str) -> None:
        boto3 = require_extra("boto3", "s3", "Keeping blobs in S3")
        from botocore.config import Config

        address = urlsplit(url)
        self._url = url
        self._bucket = address.netloc
        self._prefix = f"{address.path.strip('/')}/".lstrip("/")
        settings = Config(
            connect_timeout=10,
            max_pool_connections=40,
            retries={"mode": "standard"},
            # Not every S3 server knows the newer checksums, and each blob is checked against its name anyway.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        with _CONNECTING, self._explaining():
            self._client = boto3.client("s3", config=settings)

    def open(self, name: str) -> IO[bytes] | None:
        # Fetched whole before it is handed over, so that every failure of the store surfaces here.
        with suppress(_Absent), self._explaining():
            body = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"]
            copy = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (the caller closes it)
            shutil.copyfileobj(body, copy)
            copy.seek(0)
            return copy
        return None

    def write(self, name: str, content: bytes) -> None:
        with self._explaining():
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=content)

    def has(self, name: str) -> bool:
        with suppress(_Absent), self._explaining():
            self._client.head_object(Bucket=self._bucket, Key=self._prefix + name)
            return True
        return False

    def delete(self, name: str) -> None:
        with suppress(_Absent), self._explaining():
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + name)

    def scan(self) -> Iterator[tuple[str, float]]:
        pages = self._client.get_paginator("list_objects_v2")
        with self._explaining():
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix):
                for entry in page.get("Contents", ()):
                    name = entry["Key"].removeprefix(self._prefix)
                    if DIGEST.fullmatch(name):
                        yield name, entry["LastModified"].timestamp()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] in ("404", "NoSuchKey"):
                raise _Absent from error
            cause = " ".join(str(error).split()).rstrip(".")
            raise UnavailableError(
                f"Cannot use the blob store {self._url}: {cause}. Check the bucket and the AWS settings."
            ) from error
