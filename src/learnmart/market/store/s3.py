"""Blobs in an S3 bucket. The endpoint and credentials come from the usual AWS settings."""

import base64
import hashlib
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO
from urllib.parse import urlsplit

from learnmart.errors import UnavailableError, require_extra
from learnmart.market.store.blobs import DIGEST, DeniedError

_IN_MEMORY_BYTES = 2**23
_DENIED = ("403", "AccessDenied")
# boto3's clients may be shared by threads, but the session that makes them may not.
_CONNECTING = threading.Lock()


class _Absent(Exception):
    pass


def _code(error: BaseException | None) -> str | None:
    """S3's name for an error. The answer to HEAD has no body, and so only a status."""
    return (getattr(error, "response", None) or {}).get("Error", {}).get("Code")


class S3Blobs:
    """Blobs under `s3://bucket/prefix`."""

    def __init__(self, url: str) -> None:
        boto3 = require_extra("boto3", "s3", "Keeping blobs in S3")
        from botocore.config import Config

        address = urlsplit(url)
        self._url = url
        self._cannot_list = False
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
        with suppress(_Absent), self._reading(name):
            body = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"]
            copy = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (the caller closes it)
            shutil.copyfileobj(body, copy)
            copy.seek(0)
            return copy
        return None

    def write(self, name: str, content: bytes) -> None:
        # Object Lock demands a checksum, and this is the one that every S3 server knows.
        checksum = base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()
        key = self._prefix + name
        with self._explaining("s3:PutObject"):
            self._client.put_object(Bucket=self._bucket, Key=key, Body=content, ContentMD5=checksum)
        if self._cannot_list:  # then a role that may not read either would see only missing blobs
            with self._explaining("s3:GetObject"):
                self._client.head_object(Bucket=self._bucket, Key=key)

    def has(self, name: str) -> bool:
        with suppress(_Absent), self._reading(name):
            self._client.head_object(Bucket=self._bucket, Key=self._prefix + name)
            return True
        return False

    def delete(self, name: str) -> None:
        with suppress(_Absent), self._explaining("s3:DeleteObject"):
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + name)

    def scan(self) -> Iterator[tuple[str, float]]:
        pages = self._client.get_paginator("list_objects_v2")
        with self._explaining("s3:ListBucket"):
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix):
                for entry in page.get("Contents", ()):
                    name = entry["Key"].removeprefix(self._prefix)
                    if DIGEST.fullmatch(name):
                        yield name, entry["LastModified"].timestamp()

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        """S3 answers 403 for a missing key, too, unless the role may list the whole bucket."""
        try:
            with self._explaining("s3:GetObject"):
                yield
        except UnavailableError as error:
            if _code(error.__cause__) in _DENIED and not self._is_listed(name):
                raise _Absent from error
            raise

    def _is_listed(self, name: str) -> bool:
        """Wrong credentials fail here with a code of their own."""
        try:
            with self._explaining():
                found = self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix + name)
        except UnavailableError as error:
            if _code(error.__cause__) not in _DENIED:
                raise
            self._cannot_list = True
            return False
        return bool(found.get("Contents"))

    @contextmanager
    def _explaining(self, permission: str | None = None) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:  # the last is for a malformed endpoint
            if _code(error) in ("404", "NoSuchKey"):
                raise _Absent from error
            cause = " ".join(str(error).split()).rstrip(".")
            problem = f"Cannot use the blob store {self._url}: {cause}."
            if permission and _code(error) in _DENIED:
                raise DeniedError(f"{problem} Allow the role {permission}.") from error
            raise UnavailableError(f"{problem} Check the bucket and the AWS settings.") from error
