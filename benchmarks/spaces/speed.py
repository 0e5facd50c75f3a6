"""Encoding with an empty cache, against the bare runtime on the same graph.

The bare side tokenises, sorts by length and runs padded batches of the best size, in one onnxruntime session.
Both run on one thread, by turns, and the best of three CPU times counts.
"""

import argparse
import os
import tempfile
import time
from unittest import mock

import onnxruntime

import learnmart
from benchmarks import common
from benchmarks.spaces import samples
from learnmart.data.dataset import Images, Texts
from learnmart.encoders.networks.tokens import Tokenizer
from learnmart.encoders.registry import open_encoder

ROUNDS = 3


def bare(encoder, rows, batch: int):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    definition = encoder.definition
    session = onnxruntime.InferenceSession(encoder.parts[definition.graph], options, ["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    tokenizer = Tokenizer(encoder.parts[definition.tokenizer]) if encoder.kind == "text" else None

    def run() -> None:
        if tokenizer:
            pieces = sorted(tokenizer.ids(rows.texts), key=len)
            feeds = (tokenizer.batch(pieces[at : at + batch]) for at in range(0, len(pieces), batch))
        else:
            feeds = (
                [definition.pixels.apply(map(each.open, range(len(each))))] for each in rows.chunks(batch)
            )
        for feed in feeds:
            session.run(None, dict(zip(names, feed, strict=True)))

    return run


def seconds(work) -> float:
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, LEARNMART_CACHE=folder):
        start = time.process_time()
        work()
        return time.process_time() - start


def report(options: argparse.Namespace) -> str:
    learnmart.set_threads(1)
    short, reviews = samples.intents(options.data).text, samples.reviews(options.data).text
    workloads = [
        ("1,000 clinc texts", "english", Texts(short[:1000]), (16, 64)),
        # These fit one window, so that both sides read the same tokens.
        ("80 reviews", "english", Texts(reviews[reviews.str.len().between(300, 800)][:80]), (1, 8)),
        ("500 clinc texts", "multilingual", Texts(short[:500]), (16, 64)),
        ("16 pacs pictures", "dinov2", Images(list(samples.styles(options.data).image[:16])), (1, 8)),
    ]
    lines = []
    for title, name, rows, batches in workloads:
        encoder = open_encoder(name)
        sides = [lambda: encoder.encode(rows), *(bare(encoder, rows, each) for each in batches)]  # noqa: B023
        seconds(lambda: encoder.encode(rows.take([0])))  # noqa: B023
        ours, *theirs = map(
            min, zip(*([seconds(side) for side in sides] for _ in range(ROUNDS)), strict=True)
        )
        rates = (f"{len(rows) / each:,.1f}" for each in (ours, min(theirs)))
        lines.append([title, name, *rates, f"{min(theirs) / ours:.0%}"])
    return common.markdown_table(["Rows", "Encoder", "Ours, a CPU second", "Bare runtime", "Share"], lines)
