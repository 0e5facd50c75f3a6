"""Text as it comes in. Light to import."""


def clean_text(text: str) -> str:
    """`text` with `?` for each half of a surrogate pair, which JSON and file names can hold and UTF-8 cannot.

    Stored digests of rows and of cached vectors rest on that `?`.
    """
    return text if text.isascii() else text.encode(errors="replace").decode()
