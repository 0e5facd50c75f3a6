"""What the specifications of a mixture's members say about a user's rows and classes. Light to import."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from learnmart.data.schema import Schema, label_key
from learnmart.search.hull import nearest_weights
from learnmart.search.noise import Errors, wobble
from learnmart.specs.specification import Specification, column_keys, over_columns

# A class mean's claim on a row falls by a factor of e with each such step of squared distance.
TEMPERATURE = 0.05


class Router:
    """Members' summaries in one space, over the columns in `inputs`. Build one with `Router.of`."""

    def __init__(self, specifications: Sequence[Specification], inputs: Schema) -> None:
        self.inputs = inputs
        self._keys = column_keys(inputs)
        self._summaries = [each.summary for each in specifications if each.summary is not None]
        self.space = self._summaries[0].space
        self._means, self._errors = zip(*map(self._measure, specifications), strict=True)

    @classmethod
    def of(cls, specifications: Sequence[Specification], inputs: Schema) -> "Router | None":
        """A router over the columns of `inputs` that all members have, or None if they cannot be compared."""
        if any(each.kind != inputs.kind for each in specifications):
            return None
        by_space = (
            [each.in_space(own.space) for each in specifications] for own in specifications[0].summaries
        )
        specifications = next(([each for each in group if each] for group in by_space if all(group)), [])
        if not specifications:
            return None
        shared = set.intersection(*(set(column_keys(each.inputs)) for each in specifications))
        columns = tuple(column for column in inputs.columns if column.key in shared)
        if inputs.kind == "table" and not columns:
            return None
        return cls(specifications, Schema(kind=inputs.kind, columns=columns))

    def linear_claims(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Slopes and biases that give each class's log-likelihood of a row, and the member that has each."""
        blocks, means = len(self._keys) or 1, np.concatenate(self._means)
        # A noisy mean looks farther from every row than its class is.
        errors = np.concatenate([each.sampling + each.privacy.diagonal() for each in self._errors])
        closeness = errors - np.vecdot(means, means) / blocks
        shares = np.concatenate([summary.shares for summary in self._summaries])
        owners = np.repeat(np.arange(len(self._means)), [len(each) for each in self._means])
        return 2 * means.T / blocks / TEMPERATURE, closeness / TEMPERATURE + np.log(shares), owners

    def class_odds(self, query: Specification, weights: np.ndarray) -> dict[str, float]:
        """By `label_key`, how much likelier each class is for the user than for the weighted members.

        The user's shares are those of the mix of class means nearest their own mean. That estimate is rough,
        so it is smoothed by the query's noise and only its square root is used.
        """
        from scipy.linalg import block_diag

        comparable = query.in_space(self.space)
        if comparable is None or self.inputs.missing_from(query.inputs):
            return {}
        query = comparable
        means, errors = self._measure(query)
        assert query.summary is not None
        offsets = np.concatenate(self._means) - query.summary.shares @ means
        gram = offsets @ offsets.T / (len(self._keys) or 1)
        gram -= block_diag(*(each.forgiven for each in self._errors))
        (nearest,) = nearest_weights(gram[None], np.ones((1, len(gram)), bool))
        labels = [label for summary in self._summaries for label in summary.labels]
        expected = np.concatenate([w * each.shares for w, each in zip(weights, self._summaries, strict=True)])
        users: Counter[str] = Counter()
        owners: Counter[str] = Counter()
        for label, found, usual in zip(labels, nearest, expected, strict=True):
            if label is not None:
                users[label_key(label)] += found
                owners[label_key(label)] += usual
        error = errors.sampling + errors.privacy.diagonal() * wobble(means.shape[1])
        smoothing = max(float(query.summary.shares**2 @ error), 1e-4) ** 0.5
        return {key: ((users[key] + smoothing) / (owners[key] + smoothing)) ** 0.5 for key in owners}

    def _measure(self, specification: Specification) -> tuple[np.ndarray, Errors]:
        assert specification.summary is not None
        means = over_columns(specification.summary.means, specification.inputs, self.inputs)
        return means, Errors(specification, means)
