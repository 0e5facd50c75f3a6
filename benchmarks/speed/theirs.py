"""The `learnware` package's side. A script for that package's environment; it uses only the local market."""

import json
import zipfile
from pathlib import Path

import numpy as np
import workloads
from learnware.market import BaseChecker, BaseUserInfo, instantiate_learnware_market
from learnware.specification import RKMETableSpecification, generate_rkme_table_spec, generate_semantic_spec

STORED = {"module_path": "learnware.specification", "class_name": "RKMETableSpecification", "kwargs": {}}


def fill_market(folder: Path, count: int) -> None:
    market = instantiate_learnware_market(market_id=f"of{count}", name="easy")
    description = generate_semantic_spec(
        name="source",
        description="two classes",
        data_type="Table",
        task_type="Classification",
        library_type="Others",
        scenarios=["Others"],
        license="MIT",
        input_description={"Dimension": workloads.COLUMNS, "Description": {}},
        output_description={"Dimension": 2, "Description": {}},
    )
    layout = {"model": {"class_name": "Model"}, "stat_specifications": [STORED | {"file_name": "stat.json"}]}
    for number in range(count):
        # Unreduced, 100 rows give a file of the default size at once. A search never loads the model.
        rows, _ = workloads.source(number, workloads.POINTS)
        generate_rkme_table_spec(rows, reduce=False).save(str(folder / "stat.json"))
        with zipfile.ZipFile(folder / "learnware.zip", "w") as archive:
            archive.write(folder / "stat.json", "stat.json")
            archive.writestr("learnware.yaml", json.dumps(layout))
        market.learnware_organizer.add_learnware(
            str(folder / "learnware.zip"), description, BaseChecker.USABLE_LEARNWARE
        )
    rows, _ = workloads.source(workloads.WANTED, 1000, user=True)
    generate_rkme_table_spec(rows).save(str(folder / "their-query.json"))


def search(folder: Path, count: int, repeats: int) -> dict:
    market = instantiate_learnware_market(market_id=f"of{count}", name="easy")
    query = RKMETableSpecification()
    query.load(str(folder / "their-query.json"))
    user = BaseUserInfo(stat_info={query.type: query})
    first = market.search_learnware(user).get_single_results()[0].learnware.id
    warm = workloads.seconds(lambda: market.search_learnware(user), repeats) if repeats else None
    return {"seconds": warm, "found": int(first) == workloads.WANTED}


def specify_table(folder: Path, rows: int) -> dict:
    values = workloads.table(rows)
    generate_rkme_table_spec(values[:200])
    return {"seconds": workloads.seconds(lambda: generate_rkme_table_spec(values))}


def fit_rkmes(folder: Path, repeats: int) -> dict:
    """Fit each array in `rkme-rows.npz`, and save the package's file for it."""
    times = {}
    for name, rows in np.load(folder / "rkme-rows.npz").items():
        generate_rkme_table_spec(rows).save(str(folder / f"their-{name}.json"))
        times[name] = workloads.seconds(lambda rows=rows: generate_rkme_table_spec(rows), repeats)
    return times


if __name__ == "__main__":
    workloads.serve(globals())
