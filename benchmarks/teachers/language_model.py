"""300 calls to flan-t5-base and 30 labels, beside asking it about every row. It needs transformers and torch.

No common chat server runs a T5, so a small one on loopback gives its first token with log probabilities.
"""

import json
import shelve
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import learnmart
from benchmarks import common
from benchmarks.teachers import tasks
from learnmart.data.dataset import as_dataset
from learnmart.data.tasks import task_named
from learnmart.encoders import cache
from learnmart.learn.teachers import open_teachers

MODEL, INSTRUCTIONS = "google/flan-t5-base", "Which emotion does this tweet show?"
CALLS, LABELS, TIMED = 300, 30, 8
TEST = slice(tasks.POOL, None)


class Flan:
    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.model = AutoModelForSeq2SeqLM.from_pretrained(MODEL)

    def first_tokens(self, prompts: list[str]) -> list[list[dict]]:
        """The five likeliest, for each prompt."""
        batch = self.tokenizer(prompts, return_tensors="pt", padding=True)
        with torch.inference_mode():
            logits = self.model(**batch, decoder_input_ids=torch.zeros(len(prompts), 1, dtype=int)).logits
        logs, tokens = logits[:, 0].log_softmax(-1).topk(5)
        return [
            [
                {"token": self.tokenizer.decode(token), "logprob": float(log)}
                for log, token in zip(*row, strict=True)
            ]
            for row in zip(logs, tokens, strict=True)
        ]


@contextmanager
def served(flan: Flan, prompts: list[str]) -> Iterator[str]:
    """Its address. Replies are kept between runs, and each prompt is added to `prompts`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompts.append(prompt := "\n".join(each["content"] for each in body["messages"]))
            with shelve.open(common.scratch("teachers") / "flan") as kept:
                top = kept[prompt] = kept.get(prompt) or flan.first_tokens([prompt])[0]
            steps = [{**top[0], "top_logprobs": top}]
            choice = {"message": {"content": top[0]["token"]}, "logprobs": {"content": steps}}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [choice]}).encode())

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument(
        "--output", type=Path, default=common.RESULTS / "data" / "teachers-language-model.csv"
    )
    options, flan, prompts, rows = parser.parse_args(), Flan(), [], []
    split = tasks.split_of(options.data, "tweets", 0)
    texts, truth = split.rows["text"].tolist(), np.array(split.names)[split.truth]
    pool, test, wanted = texts[: tasks.POOL], texts[TEST], truth[TEST]
    with served(flan, prompts) as address:
        teacher = learnmart.LanguageModel(address, MODEL, instructions=INSTRUCTIONS)
        (asked,) = open_teachers(teacher, as_dataset(test), task_named("classification", split.names), {})
        said = asked.opinions(np.arange(len(test)))
        right = (np.array(split.names)[said.argmax(axis=1)] == wanted) & ~np.isnan(said[:, 0])
        for seed in range(options.seeds):
            row = {"seed": seed, "teacher": right.mean()}
            for name, teachers in (("no teacher", []), ("student", [teacher])):
                reuse = learnmart.ActiveReuse(
                    pool, classes=split.names, teachers=teachers, teacher_calls=CALLS, seed=seed
                )
                while reuse.labels_used < LABELS:
                    reuse.tell({at: truth[at] for at in reuse.ask(10)})
                row[name] = np.mean((model := reuse.model()).predict(test) == wanted)
            row["estimate of the teacher"] = (found := reuse.status().teachers[0].estimate) and found.value
            # In turn, and the best of three, so that neither loading nor a busy machine counts.
            with cache.unused():
                times = [
                    (_milliseconds(flan.first_tokens, prompts[:TIMED]), _milliseconds(model.predict, test))
                    for _ in range(3)
                ]
            row["teacher's ms"], row["student's ms"] = np.min(times, axis=0)
            rows.append(row)
            pd.DataFrame(rows).round(3).to_csv(options.output, index=False)
    print(pd.DataFrame(rows).mean().round(3).to_string())


def _milliseconds(predict, rows: list[str]) -> float:
    """Of CPU time for each row, in one batch."""
    start = time.process_time()
    predict(rows)
    return 1_000 * (time.process_time() - start) / len(rows)


if __name__ == "__main__":
    main()
