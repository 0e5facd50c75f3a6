"""A Hugging Face text classifier: a tokenizer and the ONNX graph that takes its tokens."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from learnmart.encoders.networks.tokens import Tokenizer, check_tokenizer
from learnmart.graphs.parts import Digest
from learnmart.models.steps.base import Batch, Parts, Runner, Values, require
from learnmart.models.steps.words import TextStep

MAX_TOKENS = 8192
_ROLES = {"mask": "mask", "type": "types", "segment": "types", "position": "positions"}


class Transformer(TextStep):
    """The graph's first output for each text, cut to `max_tokens` tokens.

    A graph that takes positions gets them counted from `first_position`.
    """

    op: Literal["transformer"] = "transformer"
    part: Digest
    tokenizer: Digest
    max_tokens: int = Field(ge=4, le=MAX_TOKENS)
    first_position: int = Field(default=0, ge=0, le=MAX_TOKENS, exclude_if=lambda first: not first)

    def held(self, sizes: Sequence[int]) -> int:
        # Small batches keep the progress bar moving, and each batch within the limit on time.
        return self.size + 2**22

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        from learnmart.graphs.checks import check_graph
        from learnmart.graphs.runtime import session_of

        graph, definition = parts[self.part], parts[self.tokenizer]
        taken = graph.read(check_graph)
        require(1 <= taken <= 4, "its graph takes more than tokens, a mask, types and positions")
        definition.read(check_tokenizer)

        def run(batch: Batch, _: Sequence[Values]) -> Values:
            session, tokenizer = session_of(graph), definition.read(Tokenizer)
            length = session.inputs[0].shape[-1]
            fixed = min(length, self.max_tokens) if isinstance(length, int) else None
            results = []
            # One text at a time: a quantised graph's result would depend on the rest of its batch.
            for piece in tokenizer.ids(batch.texts(self.column), tokenizer.room(self.max_tokens)):
                ids, mask = tokenizer.batch([piece], fixed)
                positions = np.arange(ids.shape[1])[None] + self.first_position
                feeds = {"ids": ids, "mask": mask, "types": np.zeros_like(ids), "positions": positions}
                results.append(session.run([feeds[role_of(each.name)] for each in session.inputs], self.size))
            return np.concatenate(results)

        return run


def role_of(name: str) -> str:
    """What a graph's input takes, going by its name."""
    return next((role for sign, role in _ROLES.items() if sign in name.lower()), "ids")
