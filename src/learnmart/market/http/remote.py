"""A market behind a server."""

import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from learnmart.errors import (
    FormatError,
    LearnmartError,
    LearnmartWarning,
    NotFoundError,
    PrivacyError,
    UnavailableError,
)
from learnmart.market import protocol
from learnmart.market.http.cache import Cache
from learnmart.market.http.connection import Connection
from learnmart.market.protocol import Filters, Listing, Reference
from learnmart.market.store.blobs import DIGEST
from learnmart.specs.specification import Specification
from learnmart.storage import digest as digest_of

T = TypeVar("T")

_JSON = {"Content-Type": "application/json"}
# Asking whether the server has a part is worth a round trip only for a large one.
_LARGE_PART = 2**20
_ASSUME_DOWN_SECONDS = 30


class RemoteMarket:
    """The `Backend` over HTTP. When the server is down, reads fall back on its last answers."""

    def __init__(self, address: str, token: str | None = None) -> None:
        self._server = Connection(address, token)
        self._cache = Cache(self._server.address)
        self._down_until = 0.0

    def publish(self, submission: protocol.Submission) -> Listing:
        submission.check()
        files = {
            "card": submission.card.model_dump_json().encode(),
            "manifest": submission.manifest.to_bytes(),
            "specification": submission.specification.to_bytes(),
        }
        # Safe to retry, since the same content is never published twice.
        body = self._upload(f"/learnwares/{submission.reference}", files, submission.parts)
        return self._parse(Listing, body)

    def add_specification(self, reference: Reference, specification: Specification) -> Listing:
        path = f"/learnwares/{reference}/specification"
        return self._ask(Listing, "PATCH", path, content=specification.to_bytes(), headers=_JSON)

    def listing(self, reference: Reference) -> Listing:
        listing = self._read(Listing, str(reference), "GET", f"/learnwares/{reference}")
        # Remembered under both of its names, so that either one works while the server is down.
        content = listing.model_dump_json().encode()
        self._cache.keep_answer(listing.ref, content)
        kept = self._cache.answer(listing.name)
        if not listing.yanked and (kept is None or self._parse(Listing, kept).version < listing.version):
            self._cache.keep_answer(listing.name, content)
        return listing

    def versions(self, name: str) -> list[Listing]:
        path = f"/learnwares/{Reference.parse(name).name}/versions"
        return self._read(list[Listing], path, "GET", path)

    def listings(self, filters: Filters, *, after: str | None = None, limit: int = 100) -> protocol.Page:
        asked = _parameters(filters, after=after, limit=limit)
        return self._read(protocol.Page, f"list {asked!r}", "GET", "/learnwares", params=asked)

    def search(self, query: Specification, k: int, **options: Any) -> protocol.SearchResult:
        if query.shows_rows:
            raise PrivacyError("The specification rests on too few rows to hide them. Search with more rows.")
        asked = _parameters(k=k, **options)
        content = query.to_bytes()
        question = f"search {asked!r} {digest_of(content)}"
        request = {"params": asked, "content": content, "headers": _JSON}
        return self._read(protocol.SearchResult, question, "POST", "/search", **request)

    def blob(self, digest: str) -> bytes:
        if not DIGEST.fullmatch(digest):
            raise NotFoundError(f"The market has no blob {digest!r}. Look its learnware up again.")
        content = self._cache.blob(digest)
        if content is None:
            content = self._server.request("GET", f"/blobs/{digest}")
            if digest_of(content) != digest:
                raise FormatError(
                    f"The blob {digest} from {self._server.address} is damaged. "
                    "Try again, or ask the market's operator to run `learnmart verify`."
                )
            self._cache.keep_blob(digest, content)
        return content

    def yank(self, reference: Reference, *, undo: bool = False) -> Listing:
        # Retried with a bare name, this would go on to yank the version before.
        exact = reference if reference.version else self._ask(Listing, "GET", f"/learnwares/{reference}").ref
        listing = self._ask(Listing, "DELETE" if undo else "PUT", f"/learnwares/{exact}/yank")
        self._forget(Reference.parse(listing.ref))
        self._cache.keep_answer(listing.ref, listing.model_dump_json().encode())
        return listing

    def purge(self, reference: Reference) -> None:
        self._server.request("DELETE", f"/learnwares/{reference}")
        self._forget(reference)

    def verify(self, *, collect: bool = False) -> protocol.Report:
        return self._ask(protocol.Report, "POST", "/verify", params={"collect": collect}, seconds=None)

    def install_generator(self, content: bytes) -> None:
        self._upload("/resources/generator", {"generator": content}, {})

    def resources(self) -> protocol.Resources:
        return self._read(protocol.Resources, "resources", "GET", "/resources")

    def install_encoder(self, name: str, content: bytes, parts: Mapping[str, bytes]) -> None:
        self._upload("/resources/encoder", {"name": name.encode(), "encoder": content}, parts)

    def install_image_encoder(self, content: bytes, parts: Mapping[str, bytes]) -> None:
        self._upload("/resources/image-encoder", {"encoder": content}, parts)

    def create_token(self, request: protocol.TokenRequest) -> protocol.NewToken:
        content = request.model_dump_json()
        return self._ask(protocol.NewToken, "POST", "/tokens", content=content, headers=_JSON, retry=False)

    def list_tokens(self) -> list[protocol.Token]:
        return self._ask(list[protocol.Token], "GET", "/tokens")

    def revoke_token(self, token_id: str) -> protocol.Token:
        return self._ask(protocol.Token, "DELETE", f"/tokens/{protocol.token_id_of(token_id)}")

    def audit(self, *, before: int | None = None, limit: int = 100) -> list[protocol.AuditEntry]:
        asked = _parameters(before=before, limit=limit)
        return self._ask(list[protocol.AuditEntry], "GET", "/audit", params=asked)

    def close(self) -> None:
        self._server.close()

    def _upload(self, path: str, files: dict[str, bytes], parts: Mapping[str, bytes]) -> bytes:
        fields = [*files.items()]
        fields += [
            ("parts", part) for name, part in parts.items() if len(part) < _LARGE_PART or self._lacks(name)
        ]
        form = [(field, (field, content)) for field, content in fields]
        return self._server.request("PUT", path, files=form, seconds=600)

    def _lacks(self, digest: str) -> bool:
        with suppress(LearnmartError):
            self._server.request("HEAD", f"/blobs/{digest}", retry=False)
            return False
        return True

    def _ask(self, shape: type[T], method: str, path: str, **request: Any) -> T:
        return self._parse(shape, self._server.request(method, path, **request))

    def _read(self, shape: type[T], question: str, method: str, path: str, **request: Any) -> T:
        kept = self._cache.answer(question)
        assumed_down = kept is not None and time.monotonic() < self._down_until
        try:
            # While the server seems down, it gets one short try before the cache answers.
            patience: dict[str, Any] = {"seconds": 30} if kept else {}
            if assumed_down:
                patience = {"retry": False, "seconds": 5}
            body = self._server.request(method, path, **patience, **request)
        except UnavailableError:
            if kept is None:
                raise
            if not assumed_down:
                message = f"{self._server.address} is not answering, so its earlier answers are used."
                warnings.warn(message, LearnmartWarning, stacklevel=2)
            self._down_until = time.monotonic() + _ASSUME_DOWN_SECONDS
            return self._parse(shape, kept)
        except NotFoundError:
            if kept is not None and shape is Listing:
                self._forget(Reference.parse(question))
            raise
        answer = self._parse(shape, body)
        self._down_until = 0
        self._cache.keep_answer(question, body)
        return answer

    def _forget(self, reference: Reference) -> None:
        self._cache.forget(str(reference))
        self._cache.forget(reference.name)

    def _parse(self, shape: type[T], body: bytes) -> T:
        try:
            # A newer server may say more than this release knows.
            return _adapter(shape).validate_json(body, extra="ignore")  # type: ignore[arg-type]
        except ValidationError as error:
            raise FormatError(
                f"{self._server.address} did not answer as a market does. "
                "Check the address, or upgrade learnmart."
            ) from error


_adapter = cache(TypeAdapter)


def _parameters(filters: Filters | None = None, **more: object) -> dict[str, Any]:
    given = (filters.model_dump(exclude_defaults=True) if filters else {}) | more
    return {name: value for name, value in given.items() if value is not None}
