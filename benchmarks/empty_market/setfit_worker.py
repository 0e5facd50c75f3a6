"""Train and run SetFit on one job, under an interpreter of its own, since it needs an older tokenizers."""

import json
import sys
import time
from pathlib import Path

import setfit
import torch
from datasets import Dataset, concatenate_datasets
from sklearn.preprocessing import normalize

from benchmarks.empty_market import scripts

# The SetFit paper's setting: this many positive and negative pairs for each labelled row, for one epoch.
PAIRS_PER_ROW = 20
BATCH = 16
# What the paper's setting takes at 100 labels.
MOST_STEPS = 250
# Of a long text, the tokens that fine-tuning reads. The head and predictions read the whole window.
TRAINING_TOKENS = 128


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_bytes())
    with _fast():
        vectors = _load(job).encode(job["pool"])
    vectors = normalize(normalize(vectors) - normalize(vectors).mean(axis=0))
    results = [_run(job, vectors, budget, folder) for budget in job["budgets"]]
    (folder / "result.json").write_text(json.dumps(results))


def _run(job: dict, vectors, budget: int, folder: Path) -> dict:
    """The clock leaves out the pool's vectors, which the report charges to every method at one rate."""
    model, started = _load(job), time.process_time()
    chosen = scripts.typical_rows(vectors, budget, job["seed"])
    rows = Dataset.from_dict(
        {"text": [job["pool"][row] for row in chosen], "label": [job["answers"][row] for row in chosen]}
    )
    if job["names"]:
        # SetFit's own way to learn from class names: made-up rows such as "This sentence is travel".
        named = setfit.get_templated_dataset(candidate_labels=job["names"], sample_size=1)
        rows = concatenate_datasets([rows, named])
    steps = min(MOST_STEPS, 2 * PAIRS_PER_ROW * len(rows) // BATCH)
    settings = setfit.TrainingArguments(
        output_dir=str(folder),
        batch_size=BATCH,
        num_iterations=PAIRS_PER_ROW,
        max_steps=steps,
        seed=job["seed"],
        report_to="none",
        save_strategy="no",
        show_progress_bar=False,
    )
    trainer = setfit.Trainer(model=model, args=settings, train_dataset=rows)
    texts, labels = trainer.dataset_to_parameters(rows)
    window, model.model_body.max_seq_length = model.model_body.max_seq_length, TRAINING_TOKENS
    with _fast():
        trainer.train_embeddings(texts, labels)
    model.model_body.max_seq_length = window
    trainer.train_classifier(texts, labels)
    predicted = model.predict(job["test"], as_numpy=True).tolist()
    return {"predicted": predicted, "seconds": time.process_time() - started, "steps": steps}


def _load(job: dict) -> setfit.SetFitModel:
    head = scripts.regression(job["c"]).get_params()
    return setfit.SetFitModel.from_pretrained(
        job["body"], head_params=head, normalize_embeddings=True, device="cpu"
    )


def _fast() -> torch.autocast:
    """bfloat16 about halves the time on a CPU that has it, and is many times slower on one that has not."""
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast("cpu", torch.bfloat16, enabled=native, cache_enabled=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
