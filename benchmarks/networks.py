"""Graphs built from safetensors: the cost of getting them ready, and their speed beside an export."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks.common import kept_table, machine
from learnmart.encoders.networks.hub import WEIGHTS, Repository
from learnmart.encoders.networks.text import TextNetwork, sentence_network, text_classifier
from learnmart.encoders.networks.tokens import Tokenizer
from learnmart.encoders.networks.vision import picture_classifier, picture_network
from learnmart.graphs.checks import check_graph
from learnmart.graphs.runtime import Session

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
EXPORT = "Xenova/all-MiniLM-L6-v2"
NETWORKS = {
    ENGLISH: sentence_network,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": sentence_network,
    "facebook/dinov2-small": picture_network,
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": text_classifier,
    "google/vit-base-patch16-224": picture_classifier,
    "microsoft/resnet-50": picture_classifier,
}


def timed(work):
    start = time.process_time()
    result = work()
    return result, time.process_time() - start


def speed(runs=15):
    import onnxruntime  # after learnmart, which turns its telemetry off

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    path = hf_hub_download(EXPORT, "onnx/model.onnx")
    bare = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    built = Session(sentence_network(Repository(ENGLISH)).graph, threads=1)
    for shape in (64, 12), (16, 48), (4, 256):
        ids, mask = np.random.default_rng(0).integers(1000, 20_000, shape), np.ones(shape, np.int64)
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * mask}
        rivals = partial(bare.run, None, feed), partial(built.run, [ids, mask])
        theirs, ours = np.median([[timed(rival)[1] for rival in rivals] for _ in range(runs)], axis=0)
        yield *shape, round(1000 * theirs), round(1000 * ours), f"{ours / theirs:.2f}"


def start_up(name):
    repository = Repository(name)
    repository.path(WEIGHTS)
    network, building = timed(lambda: NETWORKS[name](repository))
    _, checking = timed(lambda: check_graph(network.graph))
    session, loading = timed(lambda: Session(network.graph, threads=1))
    if isinstance(network, TextNetwork):
        tokenizer, seconds = timed(lambda: Tokenizer(network.tokenizer))
        session.run(tokenizer.batch(tokenizer.ids(["word " * 500] * 8, tokenizer.room(network.window))))
    else:
        pixels, seconds = network.pixels, 0
        session.run([np.zeros((8, 3, pixels.height, pixels.width))])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    times = (f"{each:.1f}" if each else "" for each in (building, checking, loading, seconds))
    return name.partition("/")[2], round(len(network.graph) / 1e6), *times, f"{peak / 1e6:,.0f}"


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    header = ["Model", "Graph, MB", "Build, s", "Check, s", "Load, s", "Tokenizer, s", "Peak memory, MB"]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        print(kept_table("networks-start-up", header, fresh.map(start_up, NETWORKS)), end="\n\n")
    print(kept_table("networks-speed", ["Texts", "Tokens", "Export, ms", "Built, ms", "Ratio"], speed()))
    print(machine())


if __name__ == "__main__":
    main()
