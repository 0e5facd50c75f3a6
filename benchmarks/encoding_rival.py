"""The other side of `benchmarks.encoding`, in an environment of its own. It answers each request on stdin."""

import io
import pickle
import sys
import time
from functools import cache

import torch
from PIL import Image
from sentence_transformers import SentenceTransformer
from transformers import AutoImageProcessor, SiglipVisionModel


@cache
def load(repository):
    if "siglip" in repository:
        return SiglipVisionModel.from_pretrained(repository), AutoImageProcessor.from_pretrained(repository)
    return SentenceTransformer(repository, device="cpu")


@torch.inference_mode()
def encode(repository, rows, batch):
    if isinstance(rows[0], str):
        prompt = "query: " if "e5" in repository else None
        return load(repository).encode(rows, prompt=prompt, batch_size=batch, normalize_embeddings=True)
    (model, processor), vectors = load(repository), []
    for start in range(0, len(rows), batch):
        pictures = [Image.open(io.BytesIO(each)).convert("RGB") for each in rows[start : start + batch]]
        vectors.append(model(**processor(pictures, return_tensors="pt")).pooler_output)
    return torch.nn.functional.normalize(torch.cat(vectors))


def main():
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek(1):
        *request, clock = pickle.load(sys.stdin.buffer)
        start = getattr(time, clock)()
        vectors = encode(*request)
        seconds = getattr(time, clock)() - start
        pickle.dump((vectors.tolist(), seconds), answers)
        answers.flush()


if __name__ == "__main__":
    main()
