"""A text on each line, bare or with fastText's `__label__` words."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from learnmart.data.archives import format_suffix
from learnmart.data.names import counted
from learnmart.data.options import ReadOptions
from learnmart.data.sources.base import DataFile, RawBatch, as_cells, in_batches, read_lines

_LABEL = re.compile(r"(?<![^\s,])__label__(\S+?)(?: ?,(?=\s|$|__label__)|(?=\s|$))")
_LABEL_IN_CSV = re.compile(r"(?<!\S)__label__([^\s,]+)(?: ?,)?")


def has_fasttext_labels(head: list[str]) -> bool:
    labelled = [_LABEL.search(line) is not None for line in head if line.strip()]
    # Under a header, the same words are the values of a column.
    return 2 * sum(labelled) > len(labelled) and labelled[0]


def lines_source(path: Path, options: ReadOptions, *, fasttext: bool = False) -> DataFile:
    source = DataFile(path, roles={"text": "text", "label": "label"} if fasttext else {"text": "text"})
    label = _LABEL_IN_CSV if format_suffix(path) == ".csv" else _LABEL

    def batches() -> Iterator[RawBatch]:
        empty = 0
        numbered = enumerate(read_lines(path, options.encoding), 1)
        for lines in in_batches(numbered, lambda line: len(line[1])):
            filled = [line for line in lines if not line[1].isspace()]
            empty += len(lines) - len(filled)
            if filled:
                numbers, texts = zip(*filled, strict=True)
                yield RawBatch(_labelled(texts, label) if fasttext else {"text": pa.array(texts)}, numbers)
        if empty:
            source.notes["empty"] = f"Skipped {counted(empty, 'empty line')}."

    source.batches = batches
    return source


def _labelled(lines: tuple[str, ...], label: re.Pattern[str]) -> dict[str, pa.Array]:
    return {
        "text": pa.array([label.sub("", line) for line in lines]),
        "label": as_cells([label.findall(line) or None for line in lines]),
    }
