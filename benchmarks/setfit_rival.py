"""SetFit's side of a benchmark, for its own environment: a job on standard input, and its score out."""

import json
import sys
import time

import numpy as np
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

job = json.load(sys.stdin)
train, test = (
    {**job[part], "text": [f"query: {text}" for text in job[part]["text"]]} for part in ("train", "test")
)
started = time.process_time()
model = SetFitModel.from_pretrained("intfloat/e5-small-v2")
# e5's vectors lie close together, so the default head is far too strongly regularised for them.
if len(train["label"]) > 200:
    model.model_head = LogisticRegressionCV(Cs=[1, 10, 100, 1_000], cv=3, max_iter=300)
else:  # too few rows of each class for folds
    model.model_head = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
settings = TrainingArguments(
    max_steps=job["steps"], seed=job["seed"], report_to="none", save_strategy="no", show_progress_bar=False
)
Trainer(model=model, args=settings, train_dataset=Dataset.from_dict(train)).train()
seconds = time.process_time() - started
right = np.array(model.predict(test["text"])) == np.array(test["label"])
print(json.dumps({"setfit": right.mean(), "setfit_steps": job["steps"], "setfit_seconds": seconds}))
