"""The scores that the labels choose among before any kernel: the priors, their vote, and class centres."""

import functools

import numpy as np

from learnmart.learn.learners.centres import Centres
from learnmart.learn.likelihoods import groups, likelihood_of
from learnmart.learn.linear import Linear, correlation, mixed, variation
from learnmart.learn.pool import Rows, take
from learnmart.learn.priors.models import source_of
from learnmart.learn.strategy import Items, Problem
from learnmart.learn.weighing import Hypothesis, variants

VOTE, SINGLE, NONE = 0.6, 0.06, 0.03
"""The odds that the vote is right, that a single prior is, and that none is."""
UNNAMED_TRUST = 0.02
"""A prior that knows none of the classes by name has a say only where no other does."""
LEAST_COVERAGE = 0.05
"""A class that hardly any prior knows is raised by at most the inverse of this."""
LEAST_AGREEMENT = 0.01
CENTRED = {1.0: 0.7, 0.3: 0.3}
"""How far the vote gives way to the centres that start from it, if the two agree; with the odds."""
KEPT = 0.5
"""This much of a vote among models never gives way: unlike a name, a model knows where it is sure."""
FEWEST_FOR_LINE = 4
FIRST_LEAD = 3.0
"""The `_lead` that a prior is credited with before any label."""


class Experts:
    """In order: each prior that has an opinion, their vote, and two that learn from the labels.

    For classes, those are centres that start from the vote and centres that start from nothing. For values,
    they are the vote in the labels' units, and the labels' median. For several labels the second is their
    usual score, which every mix holds.
    The first of `hypotheses` is the one held before any label.
    """

    def __init__(self, problem: Problem) -> None:
        pool, task = self._pool, self._task = problem.pool, problem.task
        said = ((at, prior.opinion(pool, task, source_of(at))) for at, prior in enumerate(problem.priors))
        self.opinions = {place: opinion for place, opinion in said if opinion and opinion.trust}
        opinions = list(self.opinions.values())
        self._heard = np.array([bool(each.scores.weights) for each in opinions], bool)
        trust = np.array([each.trust * max(each.named**2, UNNAMED_TRUST) for each in opinions]) * self._heard
        self._fixed = [each.scores for each in opinions]
        # A prior that goes its own way is more likely noise than news.
        first_vote = mixed(self._fixed, trust, task.width)
        trust *= [LEAST_AGREEMENT + correlation(each, first_vote, pool.sample) ** 1.5 for each in self._fixed]
        self._votes = trust / (trust.sum() or 1)
        coverage = np.reshape([each.coverage * np.ones(task.width) for each in opinions], (-1, task.width))
        # The more classes no prior knows, the less a vote among the others means.
        known = self._votes @ coverage
        self._evening = (1 if task.independent else np.mean(known > 0)) / np.maximum(known, LEAST_COVERAGE)
        self._fixed.append(mixed(self._fixed, self._votes, task.width) * self._evening)

        views = next(filter(None, map(pool.named, pool.settings.centres)), [])
        self._centres = (
            Centres(pool, task, views) if views and task.answer == "class" and task.width > 1 else None
        )
        self._anchored = self._heard.any() and not all(each.rough for each in opinions)
        self._reweighed = functools.lru_cache(maxsize=256)(self._reweigh)
        self._learnt = functools.lru_cache(maxsize=256)(self._learn)
        self.hypotheses = self._hypotheses()

    def scores_in_turn(self, items: Items, rows: Rows) -> np.ndarray:
        """What each expert says of these labelled rows, having seen only the groups of labels before each.

        For values it sees the later groups too, since one wild first guess would set the scale of all errors.
        """
        learnt = np.zeros((2, len(items), self._task.width))
        for group in groups(len(items)):
            known = items[: group.start] + (() if self._task.has_classes else items[group.stop :])
            learnt[:, group] = [
                self._learnt(known, started).scores(take(rows, group)) for started in (True, False)
            ]
        return np.concatenate([[each.scores(rows) for each in self._fixed], learnt])

    def mixed(self, items: Items, mix: np.ndarray) -> tuple[Linear, dict[int, Linear]]:
        """The mix of the experts once they have seen these labels, and each prior's part of it."""
        *singles, vote, started, unstarted = mix
        moved, own = (
            self._learnt(items, from_vote) * weight if abs(weight) > 0.01 else self._nothing()
            for from_vote, weight in ((True, started), (False, unstarted))
        )
        borrowed = {
            place: opinion.scores * (single + vote * share * self._evening) + moved * later_share
            for (place, opinion), single, share, later_share in zip(
                self.opinions.items(), singles, self._votes, self._reweighed(items), strict=True
            )
        }
        return sum(borrowed.values(), own), borrowed

    def _reweigh(self, items: Items) -> np.ndarray:
        """The priors' votes on where the centres start, once the labels have shown which priors agree."""
        if not items or self._centres is None or self._heard.sum() < 2:
            return self._votes
        positions, truth = map(np.array, zip(*items, strict=True))
        rows, some = self._pool.at(positions), take(self._pool.sample, slice(500))
        leads = np.array([_lead(each.scores(rows), each.scores(some), truth) for each in self._fixed[:-1]])
        votes = self._votes * (np.maximum(FIRST_LEAD + leads, 0) ** 2 + 1e-9)
        return votes / votes.sum()

    def _anchors(self, centres: Centres, votes: np.ndarray) -> np.ndarray:
        """Where the votes put the classes. Priors without directions of their own place them together."""
        opinions = self.opinions.values()
        rest = votes * [each.anchors is None for each in opinions]
        own = [
            vote * centres.along(each.anchors)
            for each, vote in zip(opinions, votes, strict=True)
            if each.anchors
        ]
        if rest.any():
            together = mixed(self._fixed[:-1], rest / rest.sum(), self._task.width) * self._evening
            own.append(rest.sum() * centres.amid(together))
        return np.sum(own, axis=0)

    def _learn(self, items: Items, started: bool) -> Linear:
        if self._task.independent and not started:
            return Linear({}, np.full(self._task.width, self._task.usual_score))
        truth = np.array([each for _, each in items], int if self._centres else float)
        if not self._task.has_classes:
            if started:
                return self._rescaled([row for row, _ in items], truth)
            return Linear({}, np.median(truth, keepdims=True)) if items else self._nothing()
        if self._centres is None or not (self._anchored if started else items):
            return self._nothing()
        anchors = self._anchors(self._centres, self._reweighed(items)) if started else None
        return self._centres.fit(self._pool.at([row for row, _ in items]), truth, anchors)

    def _rescaled(self, positions: list[int], truth: np.ndarray) -> Linear:
        """The straight line through the labels, for a vote in other units."""
        vote = self._fixed[-1]
        if len(truth) < FEWEST_FOR_LINE or not vote.weights:
            return vote
        said = vote.scores(self._pool.at(positions))[:, 0]
        slope = np.cov(said, truth, bias=True)[0, 1] / said.var() if np.ptp(said) else 1.0
        return vote * slope + Linear({}, np.array([truth.mean() - slope * said.mean()]))

    def _nothing(self) -> Linear:
        return Linear({}, np.zeros(self._task.width))

    def _hypotheses(self) -> list[Hypothesis]:
        likelihood, alone = likelihood_of(self._task), np.eye(len(self.opinions) + 3)
        vote, started, unstarted = alone[-3:]
        named, listed = [each.named > 0 for each in self.opinions.values()], []
        if self._heard.any():
            agreement = correlation(self._fixed[-1], self._learnt((), True), self._pool.sample) ** 2
            kept = 0 if any(each.anchors for each in self.opinions.values()) else KEPT
            for share, odds in (CENTRED if self._centres else {0.0: 1.0}).items():
                mix = vote + share * agreement * (started - (1 - kept) * vote)
                listed += variants(mix, odds * (VOTE if any(named) else NONE), any(named), likelihood)
            if not self._task.has_classes:
                listed.append(Hypothesis(started, NONE))
        if self._heard.sum() > 1:
            for place in np.flatnonzero(self._heard).tolist():
                listed += variants(alone[place], SINGLE / self._heard.sum(), named[place], likelihood)
            if self._centres:  # which by then may start from the good priors alone
                listed += variants(started, SINGLE, any(named), likelihood)
        if self._centres:
            listed += [
                Hypothesis(slope * unstarted, NONE * odds, False) for slope, odds in likelihood.slopes.items()
            ]
        if self._task.independent:
            listed.append(Hypothesis(0 * vote, NONE, False))
            return [each._replace(mix=each.mix + unstarted) for each in listed]
        return [*listed, Hypothesis(0 * vote if self._task.has_classes else unstarted, NONE, False)]


def _lead(said: np.ndarray, usual: np.ndarray, truth: np.ndarray) -> float:
    """How far the true classes stand above the others in what was `said`, summed, in standard deviations."""
    said = said - usual.mean(axis=0)
    leads = said[np.arange(len(truth)), truth] - said.mean(axis=1)
    return float(leads.sum() * np.sqrt(said.shape[1]) / max(variation(usual), 1e-9))
