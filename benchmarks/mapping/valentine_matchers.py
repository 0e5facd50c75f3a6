"""Score pairs of columns with Valentine's matchers.

Run by a Python that has `valentine` and `pyarrow`, on a folder of pairs of tables and NLTK's data.
"""

import json
import sys
from pathlib import Path

import nltk
import pandas as pd
from valentine import algorithms, valentine_match

MATCHERS = {
    "COMA, names and values": lambda: algorithms.Coma(use_instances=True),
    "COMA, names": algorithms.Coma,
    "Similarity flooding": algorithms.SimilarityFlooding,
    "Distribution-based": algorithms.DistributionBased,
    "Jaccard": algorithms.JaccardDistanceMatcher,
}


def main(folder: Path) -> None:
    nltk.data.path.insert(0, str(folder))
    nltk.download = lambda *_, **__: False  # Valentine would fetch missing corpora by itself
    for owner in sorted(folder.glob("*.owner.parquet")):
        stem = owner.name.removesuffix(".owner.parquet")
        if (saved := folder / f"{stem}.json").exists():
            continue
        tables, scores = [pd.read_parquet(owner), pd.read_parquet(folder / f"{stem}.user.parquet")], {}
        for name, matcher in MATCHERS.items():
            found = valentine_match(tables, matcher(), df_names=["owner", "user"])
            scores[name] = [
                [
                    *(pair.source_column, pair.target_column)[:: 1 if pair.source_table == "owner" else -1],
                    float(score),
                ]
                for pair, score in found.items()
            ]
        saved.write_text(json.dumps(scores))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
