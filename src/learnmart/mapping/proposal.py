"""A proposed mapping, with the evidence for each guess. Light to import."""

from typing import NamedTuple

import numpy as np

from learnmart.data.mapping import ColumnMapping, ColumnRule
from learnmart.data.names import counted, list_names
from learnmart.data.schema import Record, name_key
from learnmart.mapping import units
from learnmart.mapping.amounts import fitted_scale
from learnmart.mapping.assignment import ColumnMatch, assign
from learnmart.mapping.evidence import ColumnEvidence
from learnmart.mapping.profiles import Profile

SURE = 0.95
# A second choice with less of a chance than this is not worth the labels' time.
_WORTH_TRYING = 0.05
# A table must have this much of a model's columns, by number and by importance, to be of its subject.
_RELATED = 0.4
# Toward that, a column with the model's name and none of its values, such as any `x1`, counts this much.
_NAME_ALONE = 0.25
_SIMILAR = 0.45
_SHOWN_VALUES = 4


class Guess(Record):
    """A rule, and why it is proposed. `importance` is its column's share of the model's.

    `otherwise` is the second choice, where there is real doubt. A change of scale that only the values
    suggest is never more than that, since larger amounts look just like a smaller unit.
    """

    rule: ColumnRule
    sure: bool
    evidence: str
    importance: float
    otherwise: ColumnRule | None = None

    @property
    def change(self) -> str:
        """What is done to the values, in a few words."""
        return _in_words(self.rule)


class Proposal(Record):
    """A guess for each of a model's columns that may not be usable as it is.

    `present` is the share of the model's importance that the table has. A table that is not `related` seems
    to be of another subject, and none of its guesses is sure.
    """

    guesses: tuple[Guess, ...] = ()
    present: float = 1.0
    related: bool = True

    @property
    def mapping(self) -> ColumnMapping:
        return ColumnMapping(rules=tuple(guess.rule for guess in self.guesses if guess.rule.changes))

    @property
    def absent(self) -> list[str]:
        return [guess.rule.column for guess in self.guesses if guess.rule.source is None]

    @property
    def ordered(self) -> list[Guess]:
        """The guesses as a person should check them: the weightiest first, and absent columns last."""
        return sorted(self.guesses, key=lambda guess: (guess.rule.source is None, -guess.importance))

    @property
    def outline(self) -> str:
        """One sentence on the whole."""
        needs = []
        if mapped := len(self.guesses) - len(self.absent):
            needs.append(f"{counted(mapped, 'column')} to map")
        if self.absent:
            needs.append(f"no {list_names(self.absent, 3)}")
        rest = f", with {' and '.join(needs)}" if needs else ""
        return f"Your table has {self.present:.0%} of what the model relies on{rest}."

    def candidates(self) -> list[ColumnMapping]:
        """The mapping, the same with the suggested scales, and the second choices."""
        second = [guess.otherwise or guess.rule for guess in self.guesses]
        scaled = [
            rule if rule.converts else guess.rule for guess, rule in zip(self.guesses, second, strict=True)
        ]
        found = [self.mapping]
        for rules in (scaled, second):
            if (mapping := ColumnMapping(rules=tuple(rule for rule in rules if rule.changes))) not in found:
                found.append(mapping)
        return found


class _Change(NamedTuple):
    """What is done to the values of a matched column."""

    rule: ColumnRule
    evidence: str
    sure: bool = True
    otherwise: ColumnRule | None = None


def propose(owner: Profile, user: Profile, given: ColumnMapping | None = None) -> Proposal:
    """How to make the columns of `owner` from those of `user`, keeping the rules that are `given`."""
    fixed = {
        at: given.rule(each.name) for at, each in enumerate(owner.columns) if given and each.name in given
    }
    taken = {name_key(rule.source) for rule in fixed.values() if rule.source is not None}
    ours = [at for at in range(len(owner.columns)) if at not in fixed]
    theirs = [at for key, at in user.places.items() if key not in taken]
    matches, evidence = assign(owner, user, ours, theirs)

    found = np.zeros(len(owner.columns))
    found[[at for at, rule in fixed.items() if rule.source is not None]] = 1
    for at, match in matches.items():
        # A search has no codes, and without them any two columns of yes and no look alike.
        guessed = not user.codes and user.worded[match.theirs] and match.likeness < _SIMILAR
        if not user.empty[match.theirs] and not (guessed and match.confidence < SURE):
            found[at] = match.confidence * (_NAME_ALONE if match.values < -2 else 1)
    related = bool(fixed) or bool((found @ owner.importance + found.mean()) / 2 >= _RELATED)

    guesses = []
    for at, importance in enumerate(owner.importance.round(3).tolist()):
        if at in fixed:
            change = _Change(fixed[at], "as you gave it")
        else:
            change = _matched(evidence, at, matches[at]) if at in matches else _unmatched(owner, user, at)
        if change.rule.changes or not change.sure:
            change = change._replace(sure=change.sure and related)
            guesses.append(Guess(**change._asdict(), importance=importance))
    return Proposal(
        guesses=tuple(guesses), present=round(float(owner.importance[found > 0].sum()), 3), related=related
    )


def _absent_rule(owner: Profile, at: int) -> ColumnRule:
    """A gap or, where the model takes none or learnt a meaning for one, a typical value."""
    column = owner.columns[at]
    if owner.known[at] < 0.5 or (owner.takes_gaps and owner.known[at] == 1):
        return ColumnRule(column=column.name)
    if column.type == "number":
        return ColumnRule(column=column.name, fill=owner.typical(at))
    codes = owner.codes.get(at, {})
    return ColumnRule(column=column.name, fill=max(codes, key=codes.__getitem__, default=None))


def _unmatched(owner: Profile, user: Profile, at: int) -> _Change:
    column = owner.columns[at]
    namesake = column.key in user.places
    why = f"yours of that name holds no {column.type}s" if namesake else "no column of yours is like it"
    return _Change(_absent_rule(owner, at), why, sure=False)


def _matched(evidence: ColumnEvidence, at: int, match: ColumnMatch) -> _Change:
    owner, user = evidence.owner, evidence.user
    plain = ColumnRule(column=owner.columns[at].name, source=user.columns[match.theirs].name)
    if match.likeness == 1 and evidence.within_noise[match.pair] and not evidence.coded[match.pair]:
        change = _Change(plain, "values that differ by no more than the noise")
    elif evidence.numeric[match.pair]:
        change = _converted(evidence, at, match, plain)
    elif evidence.coded[match.pair]:
        change = _respelled(evidence, at, match, plain)
    elif evidence.seems_respelled(match.pair):
        change = _Change(plain, "its categories seem to be spelled differently", sure=False)
    else:
        change = _Change(plain, "similar values" if match.values > 2 else "the same type")
    names = "a similar name" if match.likeness >= _SIMILAR else "another name"
    doubted = _absent_rule(owner, at) if match.confidence < 1 - 2 * _WORTH_TRYING else None
    return _Change(
        change.rule,
        f"{'the same name' if match.likeness == 1 else names}; {change.evidence}",
        change.sure and match.confidence >= SURE,
        change.otherwise or doubted,
    )


def _converted(evidence: ColumnEvidence, at: int, match: ColumnMatch, plain: ColumnRule) -> _Change:
    owner, user, source = evidence.owner, evidence.user, str(plain.source)
    said = f"typically {user.typical(match.theirs):g} against the model's {owner.typical(at):g}"
    if owner.mostly_one_value[at]:
        said = "judged by the few rows that do not hold its usual value"
    chances = evidence.conversions(match.pair)
    place = 1 + int(chances[1:].argmax())
    unit, chance = units.conversion_at(place, plain.column, source), chances[place]
    if match.values < -2 and (scale := fitted_scale(owner, user, at, match.theirs)):
        unit = units.UnitChange("another unit", scale)
    elif chance < _WORTH_TRYING:
        return _Change(plain, said, bool(chances[0] >= SURE))
    scaled = ColumnRule(column=plain.column, source=source, scale=unit.scale, offset=unit.offset)
    if chance > 0.5 and unit.is_named(plain.column, source):
        return _Change(scaled, f"{unit.name}: {said}", bool(chance >= SURE), plain if chance < SURE else None)
    said += f", so perhaps {unit.name} ({_in_words(scaled)})"
    # Values that fit only once they are scaled are no sign of the column as it is.
    only_scaled = match.likeness < _SIMILAR and chances[0] < 0.5
    return _Change(_absent_rule(owner, at) if only_scaled else plain, said, False, scaled)


def _respelled(evidence: ColumnEvidence, at: int, match: ColumnMatch, plain: ColumnRule) -> _Change:
    found = evidence.spellings(match.pair)
    typed = float if evidence.owner.columns[at].type == "number" else str

    def rule(values: dict[str, str]) -> ColumnRule:
        return ColumnRule(**plain.model_dump(), values={code: typed(name) for code, name in values.items()})

    said = f"the model knows the categories of {found.covered:.0%} of your rows"
    if not found.by_share:
        return _Change(rule(found.values), said, found.clear)
    # Two codes may be the other way round; one, or many, may be new.
    other = {code: name for code, name in found.values.items() if code not in found.by_share}
    if len(found.by_share) == 2:
        other |= dict(zip(found.by_share, (found.values[code] for code in found.by_share[::-1]), strict=True))
    said += f", {len(found.by_share)} of them matched only by how common they are"
    return _Change(rule(found.values), said, False, rule(other) if other or typed is str else None)


def _in_words(rule: ColumnRule) -> str:
    if rule.source is None:
        return "absent" if rule.fill is None else f"absent, taken as {_shown(rule.fill)}"
    words = [f"{code} → {_shown(value)}" for code, value in rule.values.items()]
    if len(words) > _SHOWN_VALUES:
        words[_SHOWN_VALUES:] = [f"and {len(words) - _SHOWN_VALUES} more"]
    if rule.scale != 1:
        words.append(f"× {rule.scale:.4g}")
    if rule.offset:
        words.append(f"{rule.offset:+.4g}")
    return ", ".join(words)


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"
