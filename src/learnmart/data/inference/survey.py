"""One pass over a column, in bounded memory, to learn how its values are written."""

import datetime
import numbers
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from learnmart.data.columns import (
    MAX_WHOLE_NUMBER_CLASSES,
    SAMPLE_CHARACTERS,
    SAMPLE_ROWS,
    first_values,
    spell,
)
from learnmart.data.inference.ids import WHOLE_NUMBER, RowCounter
from learnmart.data.inference.notations import (
    CODE,
    HOPEFUL,
    ISO,
    NO_NUMBER,
    TYPED_TIME,
    WHOLE,
    Notation,
    matching,
    native_notations,
    short_years,
)
from learnmart.data.pictures import is_encoded_picture, is_picture_struct
from learnmart.data.schema import ColumnType
from learnmart.data.scripts import UNSPACED
from learnmart.errors import DataError

MAX_SPELLINGS = 10_000

_HOPELESS_MISSES = 200
# Left alone, two digits mean 1969 to 2068. A date years ahead is as likely to be a century back.
_DOUBTFUL_YEARS = short_years(range(datetime.date.today().year + 2, 2069))
# With no other unit in its column, 5m is as likely metres or millions, 1990s a decade, and 2H a code.
_BARE_LETTER = r"^[\d.]+ ?[dmsDHMS]$"
_VISIBLE = r"[^\s\p{Z}\p{Cf}]"
_UNSPACED_SCRIPTS = re.compile(f"[{UNSPACED}]")

Finding = tuple[int | str, str]
"""A value, after the line, row or file where it stands."""


@dataclass
class NotationTally:
    """How one notation fares: the values that it reads, and the first that it does not."""

    hits: int = 0
    distinct_misses: int = 0
    miss: Finding | None = None
    hits_before_miss: int = 0
    given_up: bool = False


def as_words(values: pa.Array, gaps: pa.Array | None) -> pa.Array:
    """The values as trimmed strings, with null for `gaps`. With no `gaps`, strings stay as they are."""
    if values.type not in (pa.string(), pa.large_string()):
        spelled = [None if value is None or value != value else spell(value) for value in values.to_pylist()]
        return pa.array(spelled, pa.large_string())
    words = values.cast(pa.large_string())
    if gaps is None:
        return words
    words = pc.utf8_trim_whitespace(words)
    if pc.string_is_ascii(words).false_count:
        words = pc.utf8_normalize(words, "NFC")
    absent = pc.is_in(words, gaps)
    return pc.if_else(absent, pa.scalar(None, words.type), words) if absent.true_count else words


class Survey:
    """What the batches of one column have shown."""

    def __init__(
        self, name: str, gaps: pa.Array | None, notations: Sequence[Notation], is_label: bool = False
    ) -> None:
        self.name, self.is_label = name, is_label
        self.gaps = gaps
        self.tallies = {notation: NotationTally() for notation in notations}
        self.types: set[pa.DataType] = set()
        self.count = 0
        self.readable = 0  # values that one notation or another reads
        self.blank_numbers = 0  # such as #DIV/0!, which is a gap among numbers but not among strings
        self.counter = RowCounter()
        self.marks = Counter[str]()  # the gaps that are not empty
        self.blank = True  # no value shows anything
        self.spellings: Counter[str] | None = Counter()  # None once there are too many
        self.whole = True  # nothing but digits, with or without a sign
        self.coded = False  # some digits would not survive as a number
        self.doubt: Finding | None = None  # a value that two notations read differently
        self.doubtful_year: Finding | None = None
        self.objects = False
        self.pictures = False
        self._samples: list[pa.Array] = []
        self._unread = pa.array([], pa.large_string())  # the words that every notation last failed on

    @property
    def strings_only(self) -> bool:
        return bool(self.types) and not any(map(native_notations, self.types))

    @property
    def native_only(self) -> bool:
        return all(map(native_notations, self.types))

    @property
    def few_values(self) -> bool:
        return len(set(self.sample())) <= MAX_WHOLE_NUMBER_CLASSES

    def sample(self) -> list[str]:
        """The start of each of the first values."""
        return [word for piece in self._samples for word in as_words(piece, None).to_pylist()]

    def fitting(self) -> list[Notation]:
        """The notations that read every value."""
        return [notation for notation, tally in self.tallies.items() if tally.miss is None]

    def type(self, notation: Notation | None, *, alone: bool = False) -> ColumnType:
        """The column's type when it is read in this notation, or else as strings."""
        if notation is not None:
            return "date" if notation.type == "date" else "number"
        return "text" if _is_free_text(self.sample(), alone=alone) else "category"

    def add(self, values: pa.Array, places: Sequence[int | str]) -> None:
        kind = values.type
        if values.null_count == len(values) and not pa.types.is_list(kind):
            return
        self.types.add(kind)
        binary = kind in (pa.binary(), pa.large_binary())
        if binary and not self.objects:
            self.pictures = is_encoded_picture(values.drop_null()[0].as_py())
        self.pictures |= is_picture_struct(kind)
        self.objects |= binary or pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType)
        if self.objects:
            self.blank = False
            self.count += len(values) - values.null_count
        elif native := native_notations(kind):
            self._add_native(values, places, native)
        else:
            self._add_words(_Words(as_words(values, None), places, self.gaps))

    def _add_native(
        self, values: pa.Array, places: Sequence[int | str], native: tuple[Notation, ...]
    ) -> None:
        known = np.flatnonzero(~_flags(values.is_null(nan_is_null=True)))
        if not len(known):
            return
        self.blank = False
        self.whole &= pa.types.is_integer(values.type)
        if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
            self.counter.rule_out()
        elif self.counter.possible:
            self.counter.add(values.take(known).to_numpy())
        if pa.types.is_floating(values.type):
            infinities = pc.is_inf(values).true_count
            self.blank_numbers += infinities
            self.readable -= infinities
        if self.count < SAMPLE_ROWS:
            self._samples.append(values.take(known[: SAMPLE_ROWS - self.count]))
        for notation, tally in self.tallies.items():
            if notation in native:
                tally.hits += len(known)
            elif tally.miss is None:
                tally.miss = places[known[0]], spell(values[known[0]].as_py())
                tally.hits_before_miss = tally.hits
        self.count += len(known)
        self.readable += len(known)

    def _add_words(self, words: "_Words") -> None:
        if self.count < SAMPLE_ROWS:
            first = words.distinct.take(words.codes[words.known[words.codes]][: SAMPLE_ROWS - self.count])
            self._samples.append(pc.utf8_slice_codeunits(first, 0, SAMPLE_CHARACTERS))
        self.marks += words.marks
        self.blank = self.blank and not words.matching(_VISIBLE).any()
        self.count += words.rows(words.known)
        readable = words.rows(self._try_notations(words)) if self._in_play() else 0
        self.readable += readable
        counting = self.counter.possible and not self.coded and words.counts.max() == 1
        if not counting or readable < len(words.codes) or not words.matching(WHOLE_NUMBER).all():
            self.counter.rule_out()
        else:
            self.counter.add(words.distinct.cast(pa.float64()).to_numpy())
        # Amounts and long texts have no spellings to merge, and are too many to keep.
        if self.spellings is not None and (self.is_label or readable < words.rows(words.known)):
            short = np.flatnonzero(_flags(pc.less(pc.binary_length(words.distinct), SAMPLE_CHARACTERS)))
            for word, count in zip(
                words.distinct.take(short).to_pylist(), words.counts[short].tolist(), strict=True
            ):
                self.spellings[word] += count
            if len(self.spellings) > MAX_SPELLINGS:
                self.spellings = None

    def _try_notations(self, words: "_Words") -> np.ndarray:
        """Tally each notation, and say which of the distinct words any of them reads."""
        whole, wanted = words.matching(WHOLE), words.known
        if (wanted & ~whole).any() and self.gaps is not None:
            blank = words.matching(NO_NUMBER)
            self.blank_numbers += words.rows(blank)
            wanted = wanted & ~blank
        all_whole = not (wanted & ~whole).any()
        self.whole &= all_whole
        self.coded = self.coded or bool(whole.any() and words.matching(CODE).any())
        # Most categories have no digit, and one look rules out every notation for them.
        hopeful = wanted if all_whole else wanted & words.matching(HOPEFUL)
        if len(self._unread) and _flags(pc.is_in(words.distinct, self._unread))[hopeful].all():
            hopeful = np.zeros_like(wanted)
        readable = np.zeros_like(wanted)
        earlier: dict[str, pa.Array] = {}
        for notation in self._in_play():
            if notation.type == "number" and all_whole:
                read = whole
            elif notation.type not in earlier and not (hopeful & ~readable).any():
                read = np.zeros_like(wanted)  # a number is no date, so there is no need to try
            else:
                parsed = notation.parse(words.distinct)
                read = _flags(parsed.is_valid())
                if notation is TYPED_TIME and not self.tallies[notation].hits:
                    read = read & (read & ~words.matching(_BARE_LETTER)).any()
                if self.doubt is None and notation.type in earlier:
                    self.doubt = words.first(_flags(pc.not_equal(parsed, earlier[notation.type])))
                earlier[notation.type] = parsed
            readable |= read
            self._tally(notation, words, read, wanted & ~read)
        if "date" in earlier and self.doubtful_year is None:
            self.doubtful_year = words.first(words.matching(_DOUBTFUL_YEARS))
        if hopeful.any():
            self._unread = words.distinct.filter(hopeful & ~readable)
        return readable

    def _tally(self, notation: Notation, words: "_Words", read: np.ndarray, missed: np.ndarray) -> None:
        tally = self.tallies[notation]
        if tally.miss is None and missed.any():
            tally.miss = words.first(missed)
            tally.hits_before_miss = tally.hits + int(read[words.codes[: missed[words.codes].argmax()]].sum())
        tally.hits += words.rows(read)
        tally.distinct_misses += int(missed.sum())
        hopeless = tally.distinct_misses > _HOPELESS_MISSES and 4 * tally.hits < self.count
        tally.given_up = hopeless and tally.hits_before_miss < SAMPLE_ROWS

    def _in_play(self) -> list[Notation]:
        return [notation for notation, tally in self.tallies.items() if not tally.given_up]


def type_of(values: pd.Series, *, alone: bool = False) -> ColumnType:
    """The type of a column in memory, whose strings stay strings unless they are ISO dates."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "category"
    if values.dtype.kind in "biufmM":
        return "date" if values.dtype.kind == "M" else "number"
    sample = first_values(values)
    kinds = set(map(type, sample))
    if any(issubclass(kind, list | dict | set | bytes | complex | np.ndarray) for kind in kinds):
        raise DataError(f"Column {values.name!r} holds lists or objects, not plain values. Leave it out.")
    if all(issubclass(kind, numbers.Number | np.bool_) for kind in kinds):
        return "number"
    survey = Survey(str(values.name), None, (ISO,))
    survey.add(pa.array(map(spell, sample), pa.string()), range(len(sample)))
    return survey.type(next(iter(survey.fitting()), None), alone=alone)


def _is_free_text(words: Sequence[str], *, alone: bool = False) -> bool:
    """Whether strings read like sentences: several words each, and seldom the same twice.

    A column that is `alone` in its table may be shorter, since as categories it could teach nothing.
    """
    if not words:
        return False
    counts = Counter(words)
    length = sum(count * _word_count(text[:SAMPLE_CHARACTERS]) for text, count in counts.items()) / len(words)
    varied = len(counts) > len(words) / 2
    return length >= 8 or (varied and (length >= 3 or (alone and len(words) >= 20)))


def _word_count(text: str) -> float:
    # Chinese, Japanese and Thai have no spaces; a word there is about two characters.
    return len(text.split()) + len(_UNSPACED_SCRIPTS.findall(text)) / 2


class _Words:
    """A batch of strings, so that each distinct one is looked at once. Flags are per distinct string."""

    def __init__(self, strings: pa.Array, places: Sequence[int | str], gaps: pa.Array | None) -> None:
        encoded = strings.dictionary_encode(null_encoding="encode")
        self.places = places
        self.codes = encoded.indices.to_numpy()
        self.distinct = as_words(encoded.dictionary, gaps)
        self.known = _flags(self.distinct.is_valid())
        self.counts = np.bincount(self.codes, minlength=len(self.distinct))
        self.marks = Counter[str]()
        for place in np.flatnonzero(~self.known):
            if mark := (encoded.dictionary[place].as_py() or "").strip():
                self.marks[mark] += int(self.counts[place])

    def matching(self, pattern: str) -> np.ndarray:
        return _flags(matching(self.distinct, pattern))

    def rows(self, flags: np.ndarray) -> int:
        return int(self.counts[flags].sum())

    def first(self, flags: np.ndarray) -> Finding | None:
        if not flags.any():
            return None
        row = int(flags[self.codes].argmax())
        return self.places[row], self.distinct[self.codes[row]].as_py()


def _flags(truths: pa.Array) -> np.ndarray:
    return (truths.fill_null(False) if truths.null_count else truths).to_numpy(zero_copy_only=False)
