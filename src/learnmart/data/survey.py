"""One pass over a column, in bounded memory, to learn how its values are written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from learnmart.data.columns import SAMPLE_ROWS, spell
from learnmart.data.notations import (
    CODE,
    COMMA,
    DAY_FIRST,
    MONTH_FIRST,
    NOTATIONS,
    PLAIN_DATE,
    POINT,
    TRUTH,
    WHOLE,
    Notation,
    matching,
)
from learnmart.data.sources.parquet import is_picture_type

MAX_SPELLINGS = 10_000
SAMPLE_CHARACTERS = 300

_NO_NUMBER = r"^(None|NaT|#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!))$"
_HOPELESS_MISSES = 200

Place = int | str


@dataclass
class Tally:
    """How one notation fares: the values that it reads, and the first that it does not."""

    hits: int = 0
    distinct_misses: int = 0
    miss: tuple[Place, str] | None = None
    hits_before_miss: int = 0


def is_string(values: pa.Array) -> bool:
    return bool(pa.types.is_string(values.type) or pa.types.is_large_string(values.type))


def native_notations(kind: pa.DataType) -> tuple[Notation, ...]:
    """The notations under which values of this type need no parsing."""
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return POINT, COMMA
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return PLAIN_DATE, DAY_FIRST, MONTH_FIRST
    return (TRUTH,) if pa.types.is_boolean(kind) else ()


def as_words(values: pa.Array, gaps: pa.Array | None) -> pa.Array:
    """The values as trimmed strings, with null for `gaps`. With no `gaps`, strings stay as they are."""
    if not is_string(values):
        spelled = [None if value is None or value != value else spell(value) for value in values.to_pylist()]
        return pa.array(spelled, pa.large_string())
    words = values.cast(pa.large_string())
    if gaps is None:
        return words
    words = pc.utf8_trim_whitespace(words)
    if not pc.all(pc.string_is_ascii(words), min_count=0).as_py():
        words = pc.utf8_normalize(words, "NFC")
    return pc.if_else(pc.is_in(words, gaps), pa.scalar(None, words.type), words)


class Survey:
    """What the batches of one column have shown."""

    def __init__(self, name: str, gaps: pa.Array | None, notations: Sequence[Notation] = NOTATIONS) -> None:
        self.name = name
        self.gaps = gaps
        self.tallies = {notation: Tally() for notation in notations}
        self.count = 0
        self.readable = 0
        """Values that one notation or another reads."""
        self.blank_numbers = 0
        """Values such as `#DIV/0!`, which are gaps among numbers and dates but not among strings."""
        self.marks: set[str] = set()
        self.spellings: Counter[str] | None = Counter()
        self.sample: list[str] = []
        self.whole = True
        self.code: str | None = None
        self.doubt: tuple[Place, str] | None = None
        """A value that two notations read differently."""
        self.types: set[pa.DataType] = set()

    @property
    def strings_only(self) -> bool:
        return bool(self.types) and not any(map(native_notations, self.types))

    @property
    def pictures(self) -> bool:
        return any(map(is_picture_type, self.types))

    @property
    def nested(self) -> bool:
        return any(pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) for kind in self.types)

    def add(self, values: pa.Array, places: Sequence[Place]) -> None:
        if pa.types.is_null(values.type):
            return
        self.types.add(values.type)
        if self.pictures or self.nested:
            self.count += len(values) - values.null_count
        elif native := native_notations(values.type):
            self._add_native(values, places, native)
        else:
            self._add_words(values if is_string(values) else as_words(values, None), places)

    def _add_native(self, values: pa.Array, places: Sequence[Place], native: tuple[Notation, ...]) -> None:
        known = np.flatnonzero(~values.is_null(nan_is_null=True).to_numpy(zero_copy_only=False))
        if not len(known):
            return
        self.whole &= pa.types.is_integer(values.type)
        self.sample += (
            map(spell, values.take(known[: SAMPLE_ROWS - len(self.sample)]).to_pylist()) if self.whole else ()
        )
        for notation, tally in self.tallies.items():
            if notation in native:
                tally.hits += len(known)
            elif tally.miss is None:
                tally.miss, tally.hits_before_miss = (
                    (places[known[0]], spell(values[known[0]].as_py())),
                    tally.hits,
                )
        self.count += len(known)
        self.readable += len(known)

    def _add_words(self, values: pa.Array, places: Sequence[Place]) -> None:
        encoded = values.dictionary_encode(null_encoding="encode")
        codes = encoded.indices.to_numpy()
        words = as_words(encoded.dictionary, self.gaps)
        known = words.is_valid().to_numpy(zero_copy_only=False)
        counts = np.bincount(codes, minlength=len(words)) * known
        if words.null_count:
            self.marks.update(
                mark.strip() for mark in encoded.dictionary.filter(words.is_null()).drop_null().to_pylist()
            )
        if len(self.sample) < SAMPLE_ROWS:
            first = words.take(codes[known[codes]][: SAMPLE_ROWS - len(self.sample)])
            self.sample += pc.utf8_slice_codeunits(first, 0, SAMPLE_CHARACTERS).to_pylist()
        self.count += int(counts.sum())
        readable = self._try_notations(words, codes, counts, places) if self.tallies else np.zeros_like(known)
        self.readable += int(counts[readable].sum())
        if self.spellings is not None:
            # Numbers and long texts have no spellings to merge, and are too many to keep.
            short = pc.less(pc.binary_length(words), SAMPLE_CHARACTERS).fill_null(False)
            kept = np.flatnonzero(short.to_numpy(zero_copy_only=False) & ~readable)
            for word, count in zip(words.take(kept).to_pylist(), counts[kept].tolist(), strict=True):
                self.spellings[word] += count
            if len(self.spellings) > MAX_SPELLINGS:
                self.spellings = None

    def _try_notations(
        self, words: pa.Array, codes: np.ndarray, counts: np.ndarray, places: Sequence[Place]
    ) -> np.ndarray:
        def first(chosen: np.ndarray) -> tuple[Place, str]:
            row = int(chosen[codes].argmax())
            return places[row], words[codes[row]].as_py()

        def where(pattern: str) -> np.ndarray:
            return matching(words, pattern).fill_null(False).to_numpy(zero_copy_only=False)

        wanted = counts > 0
        whole = where(WHOLE)
        if (wanted & ~whole).any():
            blank = where(_NO_NUMBER) if self.gaps is not None else np.zeros_like(wanted)
            self.blank_numbers += int(counts[blank].sum())
            wanted &= ~blank
            self.whole &= not (wanted & ~whole).any()
        if self.code is None and (coded := where(CODE)).any():
            self.code = first(coded)[1]
        readable = np.zeros_like(wanted)
        earlier: dict[str, pa.Array] = {}
        for notation, tally in list(self.tallies.items()):
            if notation.type == "number" and not (wanted & ~whole).any():
                read = whole
            elif notation.type not in earlier and not (wanted & ~readable).any():
                read = np.zeros_like(wanted)  # a number is no date, so there is no need to try
            else:
                parsed = notation.parse(words)
                read = parsed.is_valid().to_numpy(zero_copy_only=False)
                if notation.choice and self.doubt is None and notation.type in earlier:
                    differ = pc.not_equal(parsed, earlier[notation.type]).fill_null(False)
                    self.doubt = first(differ.to_numpy(zero_copy_only=False)) if differ.true_count else None
                earlier[notation.type] = parsed
            readable |= read
            missed = wanted & ~read
            if tally.miss is None and missed.any():
                tally.miss = first(missed)
                tally.hits_before_miss = tally.hits + int(read[codes[: missed[codes].argmax()]].sum())
            tally.hits += int(counts[read].sum())
            tally.distinct_misses += int(missed.sum())
            if (
                tally.distinct_misses > _HOPELESS_MISSES
                and 4 * tally.hits < self.count
                and tally.hits_before_miss < SAMPLE_ROWS
            ):
                del self.tallies[notation]
        return readable
