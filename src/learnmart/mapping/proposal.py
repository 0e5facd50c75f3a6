"""A proposed mapping, with the evidence for each guess. Light to import."""

from typing import NamedTuple

import numpy as np

from learnmart.data.mapping import ColumnMapping, ColumnRule, Value
from learnmart.data.names import list_names
from learnmart.data.schema import Record, name_key
from learnmart.mapping import units
from learnmart.mapping.amounts import fitted_scale
from learnmart.mapping.assignment import ColumnMatch, Meanings, assign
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
_BEYOND_SHIFT = 10
_SHOWN_VALUES = 4


class Guess(Record):
    """A rule, and why it is proposed. `importance` is its column's share of the model's.

    `otherwise` is the second choice, where there is real doubt.
    """

    rule: ColumnRule
    sure: bool
    evidence: str
    importance: float
    otherwise: ColumnRule | None = None

    @property
    def change(self) -> str:
        """What is done to the values, in a few words."""
        rule = self.rule
        if rule.source is None:
            fill = f"{rule.fill:g}" if isinstance(rule.fill, float) else repr(rule.fill)
            return "absent" if rule.fill is None else f"absent, taken as {fill}"
        if rule.converts:
            scale, offset = f"× {rule.scale:.4g}", f"{'+' if rule.offset > 0 else '−'} {abs(rule.offset):.4g}"
            return scale if not rule.offset else offset if rule.scale == 1 else f"{scale} {offset}"
        pairs = [
            f"{code} → {value if isinstance(value, str) else format(value, 'g')}"
            for code, value in rule.values.items()
        ]
        return ", ".join(
            pairs[:_SHOWN_VALUES] + [f"and {len(pairs) - _SHOWN_VALUES} more"] * (len(pairs) > _SHOWN_VALUES)
        )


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
        mapped = len(self.guesses) - len(self.absent)
        needs = [f"{mapped} column{'s' * (mapped != 1)} to map"] * bool(mapped)
        needs += [f"no {list_names(self.absent, 3)}"] * bool(self.absent)
        rest = f", with {' and '.join(needs)}" if needs else ""
        return f"Your table has {self.present:.0%} of what the model relies on{rest}."

    def candidates(self) -> list[ColumnMapping]:
        """The mapping and, if some guesses are in doubt, the one that takes their second choices."""
        rules = (guess.otherwise or guess.rule for guess in self.guesses)
        other = ColumnMapping(rules=tuple(rule for rule in rules if rule.changes))
        return [self.mapping, other] if other != self.mapping else [self.mapping]


class _Change(NamedTuple):
    """What is done to the values of a matched column."""

    rule: ColumnRule
    evidence: str
    sure: bool = True
    otherwise: ColumnRule | None = None


def propose(
    owner: Profile, user: Profile, given: ColumnMapping | None = None, meanings: Meanings | None = None
) -> Proposal:
    """How to make the columns of `owner` from those of `user`, keeping the rules that are `given`."""
    fixed = {
        at: given.rule(each.name) for at, each in enumerate(owner.columns) if given and each.name in given
    }
    taken = {name_key(rule.source) for rule in fixed.values() if rule.source is not None}
    ours = [at for at in range(len(owner.columns)) if at not in fixed]
    theirs = [at for key, at in user.places.items() if key not in taken]
    matches, evidence = assign(owner, user, ours, theirs, meanings)

    found = np.zeros(len(owner.columns))
    found[[at for at, rule in fixed.items() if rule.source is not None]] = 1
    for at, match in matches.items():
        found[at] = (
            0 if user.empty[match.theirs] else match.confidence * (_NAME_ALONE if match.values < -2 else 1)
        )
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


def absent_rule(owner: Profile, at: int) -> ColumnRule:
    """The rule that runs a model without one of its columns, by giving it a typical value."""
    column = owner.columns[at]
    fill: Value | None = None
    if owner.known[at] < 0.5 or column.type in ("date", "text"):
        return ColumnRule(column=column.name)
    if column.type == "number":
        fill = owner.typical(at)
    elif codes := owner.codes.get(at):
        fill = max(codes, key=codes.__getitem__)
    return ColumnRule(column=column.name, fill=fill)


def _unmatched(owner: Profile, user: Profile, at: int) -> _Change:
    column = owner.columns[at]
    namesake = column.key in user.places
    why = f"yours of that name holds no {column.type}s" if namesake else "no column of yours is like it"
    return _Change(absent_rule(owner, at), why, sure=False)


def _matched(evidence: ColumnEvidence, at: int, match: ColumnMatch) -> _Change:
    owner, user = evidence.owner, evidence.user
    plain = ColumnRule(column=owner.columns[at].name, source=user.columns[match.theirs].name)
    if evidence.numeric[match.pair]:
        change = _converted(evidence, at, match, plain)
    elif evidence.coded[match.pair]:
        change = _respelled(evidence, at, match, plain)
    elif evidence.seems_respelled(match.pair):
        change = _Change(plain, "its categories seem to be spelled differently", sure=False)
    else:
        change = _Change(plain, "similar values" if match.values > 2 else "the same type")
    similar = match.likeness >= _SIMILAR
    names = "the same name" if match.likeness == 1 else "a similar name" if similar else "another name"
    doubted = absent_rule(owner, at) if match.confidence < 1 - 2 * _WORTH_TRYING else None
    return _Change(
        change.rule,
        f"{names}; {change.evidence}",
        # With so many conversions to try, some column of another name will always fit one.
        change.sure and match.confidence >= SURE and (similar or not change.rule.converts),
        change.otherwise or doubted,
    )


def _converted(evidence: ColumnEvidence, at: int, match: ColumnMatch, plain: ColumnRule) -> _Change:
    owner, user = evidence.owner, evidence.user
    chances = evidence.conversions(match.pair)
    best, next_best = np.argsort(-chances)[:2]
    first = units.conversion_at(best, plain.column, str(plain.source))
    rule, yours = _in_unit(plain, first), user.typical(match.theirs)
    converted = f", so {rule.value_of(yours):.4g}," if rule.converts else ""
    typical = f"typically {yours:g}{converted} against the model's {owner.typical(at):g}"
    if owner.mostly_one_value[at]:
        typical = "judged by the few rows that do not hold its usual value"
    if match.values < -2 and owner.columns[at].type == "number":
        scale = fitted_scale(owner, user, at, match.theirs)
        if scale is not None:
            scaled = ColumnRule(**plain.model_dump(), scale=scale)
            # The unit is the likelier cause if nothing else has moved, or no population moves so far.
            if evidence.shift[0] > 0.5 or not 1 / _BEYOND_SHIFT < scale < _BEYOND_SHIFT:
                return _Change(scaled, f"{typical}, which is no known change of unit", False, plain)
            return _Change(plain, f"{typical}, so it may be in another unit", False, scaled)
    said, otherwise = f"{first.name}: " * rule.converts, None
    if chances[next_best] >= _WORTH_TRYING:
        second = units.conversion_at(next_best, plain.column, str(plain.source))
        said, otherwise = said or f"or else {second.name}: ", _in_unit(plain, second)
    return _Change(rule, said + typical, bool(chances[best] >= SURE), otherwise)


def _in_unit(plain: ColumnRule, unit: units.UnitChange) -> ColumnRule:
    return ColumnRule(column=plain.column, source=plain.source, scale=unit.scale, offset=unit.offset)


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
