"""Sentence encoders: a tokenizer and a network that map a text to a vector of its meaning."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from learnmart.encoders.network import NetworkEncoder
from learnmart.encoders.networks.tokens import Tokenizer, check_tokenizer
from learnmart.encoders.tolerance import SENTENCES

if TYPE_CHECKING:
    from learnmart.data.dataset import Dataset, Texts

# Links, mentions and their usual stand-ins, which would make all posts look alike. Every sentence space
# depends on this pattern and on the next number, so neither may change.
BOILERPLATE = re.compile(r"(?<![\w@])(?:(?:https?://|www\.)\S+|@\w+:?|RT(?= @)|(?:http|HTTPURL)(?!\w))")
MAX_CHARACTERS = 100_000
# Larger batches no longer fit the processor's cache, and are slower for each token.
TOKENS_AT_ONCE = 512
# A run of the network costs about this many tokens beyond its own, so as much padding is worth one run less.
MOST_PADDING = 12
# No text is written so in UTF-8, and so none has its place in the cache.
_CENTRE = b"\xffcentre"
# For estimates of time: the characters of a token, and its seconds in twelve layers of width one.
TOKEN_CHARACTERS, USUAL_TOKEN_SECONDS = 4, 4e-9


class SentenceEncoder(NetworkEncoder):
    """Maps texts to centred rows of length one. A long text is the mean of several windows of it."""

    own_tolerance = SENTENCES

    def check(self) -> None:
        self._check_graph(2, "tokens and a mask")
        self._parts[self.definition.tokenizer].read(check_tokenizer)

    def seconds_per_row(self, data: Dataset) -> float:
        texts, definition = cast("Texts", data).texts, self.definition
        lengths = np.array([len(text) for text in texts[:: len(texts) // 1000 + 1]] or [0])
        tokens = np.minimum(lengths / TOKEN_CHARACTERS + 2, definition.window * definition.most_windows)
        return float(tokens.mean()) * (self.seconds or USUAL_TOKEN_SECONDS * self.dimensions**2)

    @cached_property
    def centre(self) -> np.ndarray:
        """What this network's vectors of all texts share.

        It is no part of the definition, since its last bits differ between processors.
        """
        return self._cached([_CENTRE], lambda _: self._neutral_mean()[None])[0]

    def _neutral_mean(self) -> np.ndarray:
        mean = self._uncentred(self.definition.neutral_texts).mean(axis=0)
        # James and Stein's shrinkage, doubled since the texts are no random sample. Taking out all of a
        # short mean would put more of its error into every vector than it removed of what they share.
        squared = max(float(mean @ mean), 1e-12)
        return mean * max(1 - 2 * (1 - squared) / (len(self.definition.neutral_texts) * squared), 0)

    def _contents(self, rows: Texts) -> Iterator[bytes]:
        return map(str.encode, rows.texts)

    def _compute(self, rows: Texts) -> np.ndarray:
        return _unit(self._uncentred(rows.texts) - self.centre)

    def _uncentred(self, texts: Sequence[str]) -> np.ndarray:
        # Loading the graph briefly takes twice its size, so it goes before the tokenizer takes its share.
        self._session()
        tokenizer = self._parts[self.definition.tokenizer].read(Tokenizer)
        room, most = max(tokenizer.room(self.definition.window), 1), self.definition.most_windows
        tokens = tokenizer.ids(without_boilerplate(text[:MAX_CHARACTERS]) for text in texts)
        pieces = [(row, piece) for row, ids in enumerate(tokens) for piece in windows(ids, room, most)]
        pieces.sort(key=lambda each: len(each[1]))
        # Padding may move a last bit on some processors, which rounding to eight bits would magnify.
        most_padding = 0 if self._parts[self.definition.graph].read(_is_quantised) else MOST_PADDING
        specials = self.definition.window - room
        batches = in_batches([piece for _, piece in pieces], specials, most_padding)
        sums = np.zeros((len(texts), self.dimensions), np.float32)
        np.add.at(sums, [row for row, _ in pieces], _unit(self._run(map(tokenizer.batch, batches))))
        return _unit(sums)


def without_boilerplate(text: str) -> str:
    """The text less its links and mentions, unless it holds nothing else."""
    return BOILERPLATE.sub(" ", text).strip() or text


def windows(ids: list[int], room: int, most: int) -> list[list[int]]:
    """Equal pieces that cover the tokens or, if `most` cannot, are spread from the start to the end."""
    count = min(max(-(-len(ids) // room), 1), most)
    length = min(-(-len(ids) // count), room)
    starts = (piece * (len(ids) - length) // max(count - 1, 1) for piece in range(count))
    return [ids[start : start + length] for start in starts]


def in_batches(pieces: Sequence[list[int]], specials: int, most_padding: int) -> Iterator[list[list[int]]]:
    """Runs of the pieces, which come shortest first. Each piece will gain `specials` tokens."""
    batch: list[list[int]] = []
    for piece in pieces:
        padding = sum(len(piece) - len(each) for each in batch)
        tokens = (len(batch) + 1) * (len(piece) + specials)
        if batch and (padding > most_padding or tokens > TOKENS_AT_ONCE):
            yield batch
            batch = []
        batch.append(piece)
    yield batch


def _is_quantised(graph: bytes) -> bool:
    return b"QuantizeLinear" in graph


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.float32(1e-12))
