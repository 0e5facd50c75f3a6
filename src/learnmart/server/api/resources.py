"""Routes for blobs, and for the generators and encoders that a market serves."""

from collections.abc import Iterator
from typing import IO, Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import StreamingResponse

from learnmart.encoders.definitions import PictureDefinition, read_definition
from learnmart.encoders.registry import name_of
from learnmart.encoders.spaces import USUAL_PICTURE_SPACES
from learnmart.errors import ForbiddenError
from learnmart.market.protocol import Resources
from learnmart.market.store.blobs import DIGEST
from learnmart.server.api.access import Caller, Operating, Reading, Writing
from learnmart.server.api.description import PREFIX, files_body
from learnmart.server.api.uploads import Upload, receive
from learnmart.server.limits import MEGABYTE
from learnmart.specs.specnet import layout
from learnmart.storage import digest as digest_of

router = APIRouter(prefix=PREFIX, tags=["resources"])

Digest = Annotated[str, Path(pattern=f"^{DIGEST.pattern}$", description="A SHA-256 in hexadecimal.")]

_BYTES = "application/octet-stream"


@router.get("/blobs/{digest}", response_class=Response, responses={200: {"content": {_BYTES: {}}}})
def download_blob(market: Reading, digest: Digest) -> Response:
    """A manifest, specification, model part, generator or encoder. Check it against its digest."""
    headers = {"Cache-Control": "private", "X-Content-Type-Options": "nosniff"}
    return StreamingResponse(_pieces(market.open_blob(digest)), media_type=_BYTES, headers=headers)


@router.head("/blobs/{digest}", status_code=204)
def find_blob(market: Reading, digest: Digest) -> None:
    """Succeeds if the market holds that blob undamaged, so that an upload may leave it out."""
    market.check_blob(digest)


@router.get("/resources")
def list_resources(market: Reading) -> Resources:
    """The digests of the generators and encoders that specifications should be made with."""
    return market.resources()


@router.put(
    "/resources/generator", status_code=204, openapi_extra=files_body(generator="A trained generator.")
)
async def install_generator(request: Request, market: Operating) -> None:
    """Put a SpecNet generator in use."""

    def check_and_install(upload: Upload) -> None:
        content = upload.file("generator", layout.MAX_BYTES)
        upload.checked_parts("generator", content)
        market.install_generator(content)

    await receive(request, market, check_and_install)


@router.put(
    "/resources/encoder",
    status_code=204,
    openapi_extra=files_body(name="Its name.", encoder="Its definition.", parts="Its graph and tokenizer."),
)
async def install_encoder(request: Request, market: Writing, token: Caller) -> None:
    """Add an encoder to those that the market hands out. Owners may add only the built-in ones."""

    def check_and_install(upload: Upload) -> None:
        content, name = upload.file("encoder"), upload.file("name").decode(errors="replace")
        built_in = name_of(digest_of(content))
        if token.role != "operator" and not built_in:
            raise ForbiddenError("Only the operator may add an encoder that is not built in. Ask them.")
        parts = upload.checked_parts("encoder", content, read_definition(content).digests())
        market.install_encoder(built_in or name, content, parts)

    await receive(request, market, check_and_install)


@router.put(
    "/resources/image-encoder",
    status_code=204,
    openapi_extra=files_body(encoder="The encoder's definition.", parts="Its graph."),
)
async def install_image_encoder(request: Request, market: Writing, token: Caller) -> None:
    """Set the default encoder of pictures, in a market that has none. Owners may set only the usual one."""

    def check_and_install(upload: Upload) -> None:
        content = upload.file("encoder")
        usual = (*USUAL_PICTURE_SPACES, market.image_encoder())
        if token.role != "operator" and digest_of(content) not in usual:
            raise ForbiddenError(
                "Only the operator may choose another image encoder than the default. Ask them."
            )
        graph = PictureDefinition.model_validate_json(content).graph
        market.install_image_encoder(content, upload.checked_parts("encoder", content, [graph]))

    await receive(request, market, check_and_install)


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    with stream:
        while piece := stream.read(MEGABYTE):
            yield piece
