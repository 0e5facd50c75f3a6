import numpy as np
import pandas as pd

from learnmart.data.dataset import as_dataset
from learnmart.specs.disclosure import describe_specification
from learnmart.specs.peer_files import parse_specification
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify

PATIENTS = as_dataset(pd.DataFrame({"age": np.arange(600) % 70, "ward": ["north", "south", "east"] * 200}))


def account(specification):
    return "\n".join(describe_specification(specification))


def test_every_field_of_a_specification_is_accounted_for():
    # A new field needs a sentence in disclosure.py before it is listed here.
    assert set(Specification.model_fields) == {
        "format",
        "inputs",
        "task",
        "rows",
        "summary",
        "specnet",
        "rkme",
        "privacy",
        "other_summaries",
        "inferred",
        "text",
    }


def test_an_owner_sees_columns_classes_and_means_but_not_what_stays_behind():
    said = account(specify(PATIENTS, ["well"] * 400 + ["ill"] * 197 + ["rare"] * 3, exact=True))
    for fact in [
        "597 rows",
        "1 number column: 'age'",
        "1 category column: 'ward'",
        "'ill' (197)",
        "2 means of 32",
        "No noise",
        "for classification",
    ]:
        assert fact in said
    assert "rare" not in said


def test_every_name_is_listed_however_many():
    wide = as_dataset(pd.DataFrame(np.eye(50)).add_prefix("sensor "))
    said = account(specify(wide))
    assert all(f"'sensor {at}'" in said for at in range(50))


def test_optional_parts_are_named_only_when_present():
    plain = specify(PATIENTS)
    full = specify(PATIENTS, rkme=True, exact=True).model_copy(update={"specnet": {"space": (0.0,) * 65}})
    for part in ["RKME", "SpecNet vector of 65"]:
        assert part in account(full)
        assert part not in account(plain)


def test_a_private_specification_states_its_guarantee_and_its_limits():
    said = account(specify(PATIENTS, epsilon=2))
    assert "describes about" in said
    assert "epsilon 2, delta 1e-05" in said
    assert "does not cover column names or any model" in said


def test_specifications_that_may_hold_rows_say_so():
    peers = parse_specification(b'{"z": [[1, 2]], "beta": [1], "gamma": 0.1, "num_points": 5}')
    assert "copies of rows" in account(peers)
