"""A plain FastAPI server over sentence-transformers: `python rival.py PORT TORCH_THREADS`."""

import sys

import numpy as np
import torch
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from sentence_transformers import SentenceTransformer

port, threads = map(int, sys.argv[1:])
torch.set_num_threads(threads)
app, network = FastAPI(), SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
# A head costs the same whatever its weights are.
WEIGHTS = np.random.default_rng(0).normal(size=(384, 15)).astype(np.float32)


class Row(BaseModel):
    text: str


@app.post("/def")
def predict(row: Row) -> dict[str, int | list[float]]:
    odds = np.exp(network.encode(row.text, show_progress_bar=False) @ WEIGHTS)
    return {"label": int(odds.argmax()), "probabilities": (odds / odds.sum()).tolist()}


@app.post("/async-def")
async def predict_in_turn(row: Row) -> dict[str, int | list[float]]:
    return predict(row)


uvicorn.run(app, port=port, access_log=False)
