"""A plain FastAPI server over sentence-transformers: `python rival.py REPOSITORY PORT TORCH_THREADS`."""

import sys

import numpy as np
import torch
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from sentence_transformers import SentenceTransformer

repository, port, threads = sys.argv[1], *map(int, sys.argv[2:])
torch.set_num_threads(threads)
app, network = FastAPI(), SentenceTransformer(repository, device="cpu")
PROMPT = "query: " if "e5" in repository else None
# A head costs the same whatever its weights are.
WEIGHTS = np.random.default_rng(0).normal(size=(384, 15)).astype(np.float32)


class Row(BaseModel):
    text: str


@app.post("/def")
def predict(row: Row) -> dict[str, int | list[float]]:
    odds = np.exp(network.encode(row.text, prompt=PROMPT, show_progress_bar=False) @ WEIGHTS)
    return {"label": int(odds.argmax()), "probabilities": (odds / odds.sum()).tolist()}


@app.post("/async-def")
async def predict_in_turn(row: Row) -> dict[str, int | list[float]]:
    return predict(row)


uvicorn.run(app, port=port, access_log=False)
