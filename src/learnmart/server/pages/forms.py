"""Reads what a page's form sent."""

from collections.abc import Mapping

from starlette.formparsers import FormParser, MultiPartException, MultiPartParser
from starlette.requests import Request

from learnmart.errors import UsageError
from learnmart.market.protocol import Filters
from learnmart.market.sizes import read_size
from learnmart.validation import checked, split_names

FILTER_FIELDS = ("keywords", "kind", "task", "owner", "tag", "classes", "license", "megabytes")

_MAX_FIELDS = 100


async def read_form(request: Request) -> tuple[dict[str, str], tuple[str, bytes] | None]:
    """A form's fields, and its file's name and content. None of it touches the disk."""
    limit = request.app.state.limits.body_bytes
    parser: FormParser | MultiPartParser
    if request.headers.get("content-type", "").startswith("multipart/form-data"):
        parser = MultiPartParser(
            request.headers, request.stream(), max_files=1, max_fields=_MAX_FIELDS, max_part_size=limit
        )
        parser.spool_max_size = limit
    else:
        parser = FormParser(request.headers, request.stream(), max_fields=_MAX_FIELDS)
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise UsageError(f"The form cannot be read: {error.message} Send it again from its page.") from error
    fields, file = {}, None
    for name, value in form.items():
        if isinstance(value, str):
            fields[name] = value
        elif value.filename:
            file = value.filename, await value.read()
    await form.close()
    return fields, file


def chosen_filters(fields: Mapping[str, str]) -> dict[str, str]:
    """The filter fields that are filled in, as they were typed."""
    return {name: value for name in FILTER_FIELDS if (value := fields.get(name, "").strip())}


def read_filters(fields: Mapping[str, str]) -> Filters:
    chosen = chosen_filters(fields)
    tag, classes, size = (chosen.pop(name, None) for name in ("tag", "classes", "megabytes"))
    return checked(
        Filters,
        **chosen,
        tags=[tag] if tag else [],
        classes=split_names(classes or ""),
        max_size=read_size(size) if size else None,
    )
